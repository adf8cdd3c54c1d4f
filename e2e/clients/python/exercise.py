"""The exercise that ../exercise.py describes. Arguments: the package, its URL, REMOTE, LOCAL."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import fsspec
import hdfs
import hdfs_native

# fsspec reads both variables by itself.
TOKEN = os.environ["FSSPEC_WEBHDFS_TOKEN"]
NATIVE_SETTINGS = json.loads(os.environ["FSSPEC_HDFS"])

# The name, the listed length and the content of each file in the folder.
Fetched = Iterator[tuple[str, int, bytes]]


def with_fsspec(url: str, remote: str, first: bytes, second: bytes) -> Fetched:
    fs, _ = fsspec.url_to_fs(url)
    with fs.open(f"{remote}/written", "wb") as file:
        file.write(first)
    with fs.open(f"{remote}/written", "ab") as file:
        if url.startswith("webhdfs:"):
            # fsspec's append asks the server where to send the data, and forgets the answer.
            file.location = f"{fs.url}{remote}/written?op=APPEND&delegation={TOKEN}"
        file.write(second)
    for entry in fs.ls(remote, detail=True):
        yield PurePosixPath(entry["name"]).name, entry["size"], fs.cat_file(entry["name"])


def with_hdfs(url: str, remote: str, first: bytes, second: bytes) -> Fetched:
    client = hdfs.TokenClient(url, TOKEN)
    client.write(f"{remote}/written", first)
    client.write(f"{remote}/written", second, append=True)
    for name, status in client.list(remote, status=True):
        with client.read(f"{remote}/{name}") as file:
            yield name, status["length"], file.read()


def with_hdfs_native(url: str, remote: str, first: bytes, second: bytes) -> Fetched:
    client = hdfs_native.Client(url, NATIVE_SETTINGS)
    with client.create(f"{remote}/written") as file:
        file.write(first)
    with client.append(f"{remote}/written") as file:
        file.write(second)
    for status in client.list_status(remote):
        with client.read(status.path) as file:
            yield PurePosixPath(status.path).name, status.length, file.read()


def main(package: str, url: str, remote: str, folder: str) -> None:
    exercise = {"fsspec": with_fsspec, "hdfs": with_hdfs, "hdfs-native": with_hdfs_native}[package]
    local = Path(folder)
    first, second = (local / "first").read_bytes(), (local / "second").read_bytes()
    for name, length, content in exercise(url, remote, first, second):
        print(length, name)
        (local / "fetched" / name).write_bytes(content)


if __name__ == "__main__":
    main(*sys.argv[1:])
