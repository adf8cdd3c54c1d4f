"""Stock clients and our own, with tickets from a real MIT KDC."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from bench.testbed import hadoop, host
from bench.testbed.cluster import Shape
from bench.testbed.host import Argument, Command, expect
from bench.testbed.howdah import Howdah, binary
from bench.testbed.suite import step
from e2e.clients import exercise, installs

from . import kdc
from .kdc import OTHER_REALM, REALM, Kdc
from .web import ENCRYPTION, ask, expect_failure, expect_refusal

HERE = Path(__file__).parent
PRINCIPAL = f"howdah/localhost@{REALM}"
SETTINGS: hadoop.Settings = {
    "howdah.security.kerberos.principal": PRINCIPAL,
    "hadoop.security.auth_to_local": rf"RULE:[1:$1@$0](guest@{OTHER_REALM})s/@.*/_other/ DEFAULT",
    "hadoop.proxyuser.hive.users": "bob",
    **exercise.SETTINGS,
}
NEGOTIATE = ("--negotiate", "--user", ":")


class Kerberized(Howdah):
    def __init__(self, folder: Path, realm: Kdc, settings: hadoop.Settings) -> None:
        self.kdc = realm
        web = [f"HTTP/{name}@{REALM}" for name in ("localhost", "127.0.0.1", "127.0.0.10")]
        keytab = {"howdah.security.kerberos.keytab": str(realm.keytab("daemons", PRINCIPAL, *web))}
        settings = {**SETTINGS, **keytab, **settings}
        super().__init__(folder, Shape(workers=1), auth="kerberos", settings=settings)
        self.java_options = [f"-Djava.security.krb5.conf={realm.client_settings}"]

    def environment(self) -> Mapping[str, str]:
        return {**super().environment(), **self.kdc.environment()}

    def as_user(self, user: str | None, realm: str = REALM) -> Mapping[str, str]:
        """The environment of a client that has no token, and without `user` no ticket either."""
        tickets = self.kdc.log_in(user, realm) if user else self.kdc.environment()
        return {**hadoop.environment(self.conf_dir), **tickets}

    def stock(self, tool: str, *arguments: Argument) -> Command:
        return hadoop.java(self.conf_dir, hadoop.TOOLS[tool], *arguments, options=self.java_options)

    def own_shell(self, *arguments: Argument) -> Command:
        """`howdah dfs`, as for somebody who cannot read the owner's token."""
        return self.tool("dfs", "-Dhowdah.security.token.default-file=", *arguments)


@contextmanager
def started(settings: hadoop.Settings | None = None) -> Iterator[Kerberized]:
    with (
        host.scratch() as folder,
        kdc.running(folder / "kdc") as realm,
        Kerberized(folder / "cluster", realm, settings or {}) as cluster,
    ):
        yield cluster


def java() -> None:
    with started() as cluster:
        ada = cluster.as_user("ada")
        client = exercise.java(cluster, hadoop.VERSION, *cluster.java_options)
        classes = hadoop.compile_java("security-kerberos", HERE / "java/kerberos")
        for url in ("hdfs://howdah", "webhdfs://howdah"):
            step(f"files, a proxy user and a delegation token at {url}")
            exercise.check(cluster, client, url, env=ada, user="ada")
            options = cluster.java_options
            proxy = hadoop.java(cluster.conf_dir, "Proxy", url, classes=classes, options=options)
            host.run(proxy, cluster.as_user("hive"), timeout=300)

        step("YARN and fsck")
        nodes = host.run(cluster.stock("node", "-list"), ada).stdout
        expect("Total Nodes:1" in nodes, f"the ResourceManager listed:\n{nodes}")
        report = host.run(cluster.stock("fsck", "/tmp"), ada).stdout
        expect("FSCK started by ada" in report and "HEALTHY" in report, f"fsck said:\n{report}")

        step("no ticket")
        refused = "Client cannot authenticate via"
        expect_failure(cluster.stock("dfs", "-ls", "/"), cluster.as_user(None), refused)


def go() -> None:
    with started() as cluster:
        exercise.check(cluster, [installs.go()], env=cluster.as_user("ada"), user="ada")


def curl() -> None:
    with started() as cluster:
        ada, hive = cluster.as_user("ada"), cluster.as_user("hive")
        for address in (
            cluster.namenode_address("http"),
            cluster.setting("howdah.webhdfs.gateway"),
        ):
            step(f"at {address}")
            server = f"http://{address}"
            exercise.check(cluster, exercise.curl(server, *NEGOTIATE), env=ada, user="ada")
            proxy = exercise.curl(server, *NEGOTIATE, "--url-query", "doas=bob")
            exercise.check(cluster, proxy, env=hive, user="bob")

            api = f"{server}/webhdfs/v1/?op="
            home = f"{api}GETHOMEDIRECTORY"
            issued = ask(f"{api}GETDELEGATIONTOKEN", *NEGOTIATE, env=ada)[1]["Token"]["urlString"]
            guest = cluster.as_user("guest", OTHER_REALM)
            for answer, user in [
                (ask(home, "--oauth2-bearer", issued), "ada"),
                (ask(home, *NEGOTIATE, env=guest), "guest_other"),
            ]:
                expect(answer == (200, {"Path": f"/user/{user}"}), f"{user} was told {answer}")
            for answer, status in [
                (ask(home, *NEGOTIATE, env=cluster.as_user(None)), 401),
                (ask(home, *NEGOTIATE, env=cluster.as_user("ada", OTHER_REALM)), 403),
                (ask(f"{home}&doas=bob", *NEGOTIATE, env=ada), 403),
                (ask(home, *NEGOTIATE, "--header", "Origin: http://elsewhere", env=ada), 403),
                (ask(home, "--header", "Authorization: Negotiate YWJj"), 403),
            ]:
                expect_refusal(answer, status, "AccessControlException")


def own_client() -> None:
    for settings in ({}, ENCRYPTION):
        with started(settings) as cluster:
            ada, source = cluster.as_user("ada"), cluster.kdc.client_settings
            host.run(cluster.own_shell("-put", source, "/tmp/f"), ada)
            read = host.run(cluster.own_shell("-cat", "/tmp/f"), ada).stdout
            expect(read == source.read_text(), "the file was read wrongly")
            expect(cluster.shell("-stat", "%u", "/tmp/f") == "ada\n", "ada does not own her file")
            listing = cluster.own_shell("-ls", "/")
            expect_failure(listing, cluster.as_user(None), "Kerberos")
            expect_failure(listing, cluster.as_user("ada", OTHER_REALM), "auth_to_local")


def encrypted_java() -> None:
    with started(ENCRYPTION) as cluster:
        client = exercise.java(cluster, hadoop.VERSION, *cluster.java_options)
        exercise.check(cluster, client, "hdfs://howdah", env=cluster.as_user("ada"), user="ada")


def wrong_keytab() -> None:
    with host.scratch() as folder, kdc.running(folder / "kdc") as realm:
        keytab = realm.keytab("other", f"other/localhost@{REALM}")
        settings = hadoop.definitions({**SETTINGS, "howdah.security.kerberos.keytab": str(keytab)})
        up: Command = [binary(), "up", "--dir", folder / "cluster", "--auth=kerberos", *settings]
        env = {**hadoop.environment(folder), **realm.environment()}
        expect_failure([*up, "--", "true"], env, f"No key table entry found for {PRINCIPAL}")


CASES = [java, encrypted_java, go, curl, own_client, wrong_keytab]
