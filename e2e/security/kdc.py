"""A real MIT KDC on loopback. It serves the cluster's realm, and another that this one trusts."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from bench.testbed import host

REALM = "HOWDAH.TEST"
OTHER_REALM = "OTHER.TEST"
REALMS = (REALM, OTHER_REALM)
SBIN = Path("/usr/sbin")

DEFAULTS = f"""\
[libdefaults]
  default_realm = {REALM}
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  qualify_shortname = ""
  rdns = false
  udp_preference_limit = 1
[domain_realm]
  localhost = {REALM}
  127.0.0.1 = {REALM}
  127.0.0.10 = {REALM}
"""


class Kdc:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.client_settings = folder / "krb5.conf"

    def environment(self) -> Mapping[str, str]:
        """Keeps every Kerberos program to this folder. There is no ticket in it."""
        return {
            "KRB5_CONFIG": str(self.client_settings),
            "KRB5_KDC_PROFILE": str(self.folder / "kdc.conf"),
            "KRB5CCNAME": str(self.folder / "no-ticket"),
            "KRB5RCACHEDIR": str(self.folder),
        }

    def run(self, *command: host.Argument) -> None:
        host.run(command, {**os.environ, **self.environment()})

    def create(self) -> None:
        address = f"127.0.0.1:{host.free_ports(1)[0]}"
        realms = "".join(f"  {realm} = {{\n    kdc = {address}\n  }}\n" for realm in REALMS)
        self.client_settings.write_text(f"{DEFAULTS}[realms]\n{realms}")
        own = f"[kdcdefaults]\nkdc_listen = {address}\nkdc_tcp_listen = {address}\n[realms]\n"
        for realm in REALMS:
            base = self.folder / realm
            own += f"{realm} = {{\ndatabase_name = {base}\nkey_stash_file = {base}.key\n}}\n"
        (self.folder / "kdc.conf").write_text(own)
        trust = f"krbtgt/{REALM}@{OTHER_REALM}"
        for realm in REALMS:
            self.run(SBIN / "kdb5_util", "-r", realm, "create", "-s", "-P", "master")
            self.run(SBIN / "kadmin.local", "-r", realm, "addprinc", "-pw", "shared", trust)

    def keytab(self, name: str, *principals: str) -> Path:
        """Creates principals, and a file with their keys."""
        path = self.folder / f"{name}.keytab"
        for principal in principals:
            admin: host.Command = [SBIN / "kadmin.local", "-r", principal.rpartition("@")[2]]
            self.run(*admin, "addprinc", "-randkey", principal)
            self.run(*admin, "ktadd", "-k", path, principal)
        return path

    def log_in(self, user: str, realm: str = REALM) -> Mapping[str, str]:
        """The environment of a user who has run `kinit`."""
        principal = f"{user}@{realm}"
        tickets = self.folder / f"{principal}.tickets"
        if not tickets.exists():
            self.run("kinit", "-c", tickets, "-kt", self.keytab(principal, principal), principal)
        return {**self.environment(), "KRB5CCNAME": str(tickets)}


@contextmanager
def running(folder: Path) -> Iterator[Kdc]:
    host.require(SBIN / "krb5kdc", "krb5-kdc")
    host.require(SBIN / "kadmin.local", "krb5-admin-server")
    host.require("kinit", "krb5-user")
    folder.mkdir()
    kdc = Kdc(folder)
    kdc.create()
    pid_file = folder / "pid"
    realms = [word for realm in REALMS for word in ("-r", realm)]
    command = host.words([SBIN / "krb5kdc", "-n", "-P", pid_file, *realms])
    env = {**os.environ, **kdc.environment()}
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as server:
        try:
            # It writes the file once it listens.
            host.wait_until("the KDC serves", pid_file.exists, timeout=30)
            yield kdc
        finally:
            server.kill()
