"""A real S3-compatible server on loopback: SeaweedFS, from conda-forge."""

import json
import secrets
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from . import host

PACKAGE = "seaweedfs=4.18"


@dataclass(frozen=True)
class Store:
    """The server refuses any request that is not signed with these keys."""

    endpoint: str
    bucket: str
    access_key: str
    secret_key: str = field(repr=False)

    def url(self, key: str = "") -> str:
        return f"s3a://{self.bucket}/{key}"

    def settings(self) -> dict[str, str]:
        return {
            "fs.s3a.endpoint": self.endpoint,
            "fs.s3a.access.key": self.access_key,
            "fs.s3a.secret.key": self.secret_key,
        }

    def environment(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
        }


def install() -> Path:
    """The server's program. Call this before entering a private network."""

    def fetch(folder: Path) -> None:
        host.expect(shutil.which("micromamba"), "micromamba is missing: it installs SeaweedFS")
        host.say(f"installing {PACKAGE}")
        channel = ["--override-channels", "-c", "conda-forge"]
        host.run(["micromamba", "create", "-qy", "-p", folder / "env", *channel, PACKAGE])

    return host.cached(PACKAGE.replace("=", "-"), [], fetch) / "env/bin/weed"


@contextmanager
def seaweed(bucket: str = "howdah") -> Iterator[Store]:
    """A server with one empty bucket, and room for 64 GB under TMPDIR."""
    weed = install()
    names = [
        f"{role}.port{kind}"
        for role in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, host.free_ports(len(names)), strict=True))
    store = Store(f"http://127.0.0.1:{ports['s3.port']}", bucket, "tester", secrets.token_hex(20))
    identity = {
        "name": "tester",
        "credentials": [{"accessKey": store.access_key, "secretKey": store.secret_key}],
        "actions": ["Admin", "Read", "List", "Tagging", "Write"],
    }
    with host.scratch() as folder, (folder / "log").open("w") as log:
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 64,
            "volume.minFreeSpace": "1GiB",
            "filer": "true",
            "filer.localSocket": folder / "filer.sock",
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.localSocket": folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        command = [str(weed), "server", *(f"-{name}={value}" for name, value in options.items())]
        # With none of the caller's AWS_* variables, which would add an identity.
        env = {"HOME": str(folder)}
        with subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as server:

            def is_ready() -> bool:
                ended = server.poll() is not None
                host.expect(not ended, f"SeaweedFS ended:\n{host.tail(Path(log.name).read_text())}")
                return host.http_get(ports["s3.port"], "/status") is not None

            try:
                host.wait_until("SeaweedFS serves S3", is_ready, period=0.1)
                subprocess.run(
                    [
                        weed,
                        "shell",
                        f"-master=127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}",
                    ],
                    input=f"s3.bucket.create -name {bucket}\n".encode(),
                    env=env,
                    stdout=log,
                    stderr=log,
                    timeout=60,
                    check=True,
                )
                yield store
            finally:
                server.kill()
