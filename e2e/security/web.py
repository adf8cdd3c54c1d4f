"""WebHDFS with tokens, in the clear and over TLS."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from bench.testbed import hadoop, host
from bench.testbed.cluster import Shape
from bench.testbed.host import Command, expect
from bench.testbed.howdah import Howdah
from bench.testbed.suite import step
from e2e.clients import exercise

USER = "ada"
ENCRYPTION = {"howdah.security.encryption": "true"}


@contextmanager
def started(settings: hadoop.Settings) -> Iterator[Howdah]:
    with host.scratch() as folder:
        settings = {**exercise.SETTINGS, **settings}
        with Howdah(folder / "cluster", Shape(workers=2), settings=settings) as cluster:
            yield cluster


def ask(url: str, *options: str, env: Mapping[str, str] | None = None) -> tuple[int, Any]:
    """The status and the JSON of a request that curl makes."""
    host.require("curl", "curl")
    command = ["curl", "--silent", "--show-error", "--write-out", "\n%{http_code}", *options, url]
    body, _, status = host.run(command, env).stdout.rpartition("\n")
    return int(status), json.loads(body or "null")


def expect_refusal(answer: tuple[int, Any], status: int, exception: str) -> None:
    found = answer[0], (answer[1] or {}).get("RemoteException", {}).get("exception")
    expect(found == (status, exception), f"expected {status} {exception}, and got {answer}")


def expect_failure(command: Command, env: Mapping[str, str], words: str) -> None:
    try:
        host.run(command, env, timeout=300)
    except host.Failure as failure:
        expect(words in str(failure), f"it failed without saying {words!r}: {failure}")
    else:
        raise host.Failure(f"it was let in, where {words!r} was expected")


def exercise_clients(cluster: Howdah, scheme: str, env: Mapping[str, str]) -> None:
    """Python and curl, at a NameNode and at a gateway."""
    token = cluster.token(USER)
    env = {**hadoop.environment(cluster.conf_dir), **exercise.python_token(token), **env}
    for address in (cluster.namenode_address("http"), cluster.setting("howdah.webhdfs.gateway")):
        for name, client in {
            "curl": exercise.curl(f"{scheme}://{address}", "--url-query", f"delegation={token}"),
            "hdfs": exercise.python("hdfs", f"{scheme}://{address}"),
            "fsspec": exercise.python("fsspec", f"webhdfs://{address}"),
        }.items():
            step(f"{name} at {scheme}://{address}")
            exercise.check(cluster, client, env=env, user=USER)
    for log in cluster.folder.glob("logs/*"):
        expect(token not in log.read_text(errors="replace"), f"{log.name} holds a token")


def exercise_java(cluster: Howdah, scheme: str, *options: str) -> None:
    step(f"Java at {scheme}://")
    client = exercise.java(cluster, hadoop.VERSION, *options)
    nobody = hadoop.environment(cluster.conf_dir)
    env = {**nobody, hadoop.TOKEN_FILE: str(cluster.token_file(USER))}
    exercise.check(cluster, client, f"{scheme}://howdah", env=env, user=USER)
    expect_failure([*client, f"{scheme}://howdah/tmp", cluster.folder], nobody, "AccessControl")


def tokens() -> None:
    with started({}) as cluster:
        exercise_clients(cluster, "http", {})
        exercise_java(cluster, "webhdfs")
        root = f"http://{cluster.namenode_address('http')}/webhdfs/v1/?op=LISTSTATUS"
        expect_refusal(ask(f"{root}&user.name=root"), 401, "AccessControlException")


def encrypted() -> None:
    with started(ENCRYPTION) as cluster:
        authority, store = cluster.conf_dir / "ca.crt", cluster.folder / "trust.p12"
        trust = dict.fromkeys(["CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"], str(authority))
        exercise_clients(cluster, "https", {**trust, "FSSPEC_WEBHDFS_USE_HTTPS": "true"})

        keytool = ["keytool", "-importcert", "-noprompt", "-storepass", "public"]
        host.run([*keytool, "-file", authority, "-keystore", store])
        options = {"javax.net.ssl.trustStore": store, "javax.net.ssl.trustStorePassword": "public"}
        exercise_java(cluster, "swebhdfs", *(f"-D{key}={value}" for key, value in options.items()))

        root = f"http://{cluster.namenode_address('http')}/webhdfs/v1/?op=LISTSTATUS"
        expect_refusal(ask(root, "--oauth2-bearer", cluster.token()), 403, "AccessControlException")


CASES = [tokens, encrypted]
