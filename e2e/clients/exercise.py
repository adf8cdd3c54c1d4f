"""The one exercise that each client does, and the commands that make them do it.

A client is given a folder REMOTE in HDFS and a folder LOCAL. It writes LOCAL/first to
REMOTE/written and appends LOCAL/second. Then, for each file in REMOTE, it prints the listed length
and the name, and copies the file into LOCAL/fetched.
"""

import random
from collections.abc import Mapping
from pathlib import Path

from bench.testbed import hadoop, host
from bench.testbed.host import MIB, Command, expect
from bench.testbed.howdah import Howdah

from . import installs

HERE = Path(__file__).parent

# The append starts inside a checksum chunk, and both parts cross the end of a block.
SETTINGS = {"dfs.blocksize": MIB}
FIRST = random.Random(1).randbytes(MIB + 70_001)
SECOND = random.Random(2).randbytes(MIB + 333)
EXISTING = {"empty": b"", "größe 100%+.bin": random.Random(3).randbytes(2 * MIB + 5)}


def check(
    cluster: Howdah,
    client: Command,
    remote_prefix: str = "",
    *,
    env: Mapping[str, str] | None = None,
    user: str | None = None,
) -> None:
    """Has a client do the exercise in a folder of `user`, who must then own what it wrote."""
    with host.scratch() as local:
        remote = f"/{local.name}"
        (local / "first").write_bytes(FIRST)
        (local / "second").write_bytes(SECOND)
        (local / "fetched").mkdir()
        cluster.shell("-mkdir", remote)
        for name, content in EXISTING.items():
            with cluster.background(cluster.tool("dfs", "-put", "-", f"{remote}/{name}")) as put:
                put.send(content)
                put.finish()
        if user:
            cluster.shell("-chown", user, remote)

        command: Command = [*client, remote_prefix + remote, local]
        listing = host.run(command, env or cluster.environment(), timeout=300).stdout
        files = EXISTING | {"written": FIRST + SECOND}
        wanted = sorted(f"{len(content)} {name}" for name, content in files.items())
        expect(sorted(listing.splitlines()) == wanted, f"the client listed:\n{listing}")
        for name, content in files.items():
            expect((local / "fetched" / name).read_bytes() == content, f"{name} was read wrongly")
        cluster.shell("-get", f"{remote}/written", local / "stored")
        expect((local / "stored").read_bytes() == files["written"], "the wrong bytes were stored")
        owner = cluster.shell("-stat", "%u", f"{remote}/written").strip()
        expect(user in (None, owner), f"the client acted as {owner}")


def python(package: str, url: str) -> Command:
    return [installs.python(), HERE / "python/exercise.py", package, url]


def curl(url: str, *options: str) -> Command:
    """`options` say who the caller is."""
    host.require("curl", "curl")
    host.require("jq", "jq")
    return [HERE / "curl.sh", url, *options]


def java(cluster: Howdah, version: str, *options: str) -> Command:
    path = hadoop.joined([cluster.conf_dir, *installs.java(version)])
    return ["java", *hadoop.JVM_OPTIONS, *options, "-cp", path, "Exercise", version]


def python_token(token: str) -> Mapping[str, str]:
    """The variables that give the Python clients a token. hdfs-native reads the token file."""
    native = '{"hadoop.security.authentication": "token"}'
    return {"FSSPEC_WEBHDFS_TOKEN": token, "FSSPEC_HDFS": native}
