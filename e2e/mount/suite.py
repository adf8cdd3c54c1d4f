"""Uses `howdah mount` with ordinary tools and system calls. It needs FUSE."""

import errno
import grp
import mmap
import os
import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from bench.testbed import host
from bench.testbed.cluster import Shape
from bench.testbed.howdah import Howdah
from bench.testbed.mount import mounted
from bench.testbed.suite import run_cases
from e2e.clients import installs

BLOCK_BYTES = 1 << 20
# Several pages of a listing, and several replies to the kernel.
MANY = 2500


def same(found: object, expected: object) -> None:
    host.expect(found == expected, f"expected {expected!r:.300}, and found {found!r:.300}")


@contextmanager
def fails(code: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        same(errno.errorcode[error.errno or 0], errno.errorcode[code])
    else:
        raise host.Failure(f"expected {errno.errorcode[code]}, and it succeeded")


def shell(script: str, *arguments: Path) -> str:
    return host.run(["bash", "-euo", "pipefail", "-c", script, "bash", *arguments]).stdout


def make_tree(root: Path) -> None:
    generator = random.Random(1)
    (root / "deep/er/empty").mkdir(parents=True)
    for name, size in {
        "none": 0,
        "zoë's $file *": 7,
        "deep/one block": BLOCK_BYTES,
        "deep/er/large": 5 * BLOCK_BYTES + 123,
    }.items():
        (root / name).write_bytes(generator.randbytes(size))
    (root / "text").write_text("hay\nneedle\nhay\n")
    (root / "text").chmod(0o444)
    os.utime(root / "text", (1e9, 1e9))
    shell('truncate -s 3M "$1/sparse"; echo end >>"$1/sparse"; truncate -s 4M "$1/sparse"', root)


def tools(cluster: Howdah, here: Path, hdfs: str) -> None:
    with host.scratch() as scratch:
        tree = scratch / "tree"
        make_tree(tree)
        shell('cp -r "$1" "$2/cp"; cp -a "$1" "$2/kept"; rsync -a "$1/" "$2/rsync"', tree, here)
        shell('mkdir "$2/tar"; tar -C "$1" -c . | tar -C "$2/tar" -x', tree, here)
        shell('echo more >>"$1/none"; rsync -a "$1/" "$2/rsync"; : >"$1/none"', tree, here)
        same((here / "rsync/none").read_text(), "more\n")
        shell('rsync -a --delete "$1/" "$2/rsync"', tree, here)
        for copy in ("cp", "kept", "rsync", "tar"):
            shell('diff -r "$1" "$2"', tree, here / copy)
            # The cluster has them, and not only the mount.
            cluster.shell("-get", f"{hdfs}/{copy}", scratch / copy)
            shell('diff -r "$1" "$2"', tree, scratch / copy)
        for copy in ("kept", "rsync", "tar"):
            same(cluster.shell("-stat", "%Y %a", f"{hdfs}/{copy}/text"), "1000000000000 444\n")
        same(shell('rsync -a --itemize-changes "$1/" "$2/rsync"', tree, here), "")
        shell('tar -C "$2/cp" -c . | tar -C "$1" -x', scratch / "cp", here)
        shell('diff -r "$1" "$2"', tree, scratch / "cp")
    same(shell('cd "$1"; grep -rn needle cp', here), "cp/text:2:needle\n")
    shell('cd "$1"; mv cp tar/moved; rm -r kept rsync tar', here)
    same(cluster.shell("-ls", hdfs), "")


def tools_as_user(cluster: Howdah, _: Path, hdfs: str) -> None:
    """A read-only file's mode binds this user, as it does not the superuser."""
    cluster.shell("-chown", f"ada:{grp.getgrgid(os.getgid()).gr_name}", hdfs)
    with mounted(cluster, "--path", hdfs, user="ada") as here:
        tools(cluster, here, hdfs)
        shell('cd "$1"; umask 222; { /bin/echo a; /bin/echo b; } >log', here)
        with fails(errno.EACCES):
            (here / "log").open("ab")
        with fails(errno.EACCES):
            os.truncate(here / "log", 0)
        same((here / "log").read_text(), "a\nb\n")
        same(cluster.shell("-stat", "%a", f"{hdfs}/log"), "444\n")


def appends(cluster: Howdah, here: Path, hdfs: str) -> None:
    shell('cd "$1"; echo a >log; echo b >>log; { echo c; /bin/echo d; echo e; } >>log', here)
    same(cluster.shell("-cat", f"{hdfs}/log"), "a\nb\nc\nd\ne\n")
    shell('cd "$1"; echo new >log; for n in $(seq 20); do echo x >>log & done; wait', here)
    same(cluster.shell("-cat", f"{hdfs}/log"), "new\n" + "x\n" * 20)
    os.truncate(here / "log", 2)
    with (here / "log").open("a+b", buffering=0) as file:
        file.write(b"xt")
        same((os.pread(file.fileno(), 9, 0), (here / "log").stat().st_size), (b"next", 4))
        file.write(b"!")
        os.fsync(file.fileno())
        same(cluster.shell("-cat", f"{hdfs}/log"), "next!")
    with (here / "log").open("rb", buffering=0) as reader:
        same(reader.read(1), b"n")
        shell('echo fresh >"$1/log"', here)
        same(os.pread(reader.fileno(), 9, 0), b"fresh\n")


def pandas(_: Howdah, here: Path, __: str) -> None:
    program = """if True:
        import sys, pandas
        table = pandas.DataFrame({"n": range(300_000), "text": "zoë"})
        table.to_csv(sys.argv[1] + "/t.csv", index=False)
        table.to_parquet(sys.argv[1] + "/t.parquet")
        assert pandas.read_csv(sys.argv[1] + "/t.csv").equals(table)
        assert pandas.read_parquet(sys.argv[1] + "/t.parquet").equals(table)
    """
    host.run([installs.python(), "-c", program, here])


def random_reads(_: Howdah, here: Path, __: str) -> None:
    generator = random.Random(2)
    data = generator.randbytes(7 * BLOCK_BYTES + 5)
    (here / "data").write_bytes(data)
    with (here / "data").open("rb", buffering=0) as file:
        for _round in range(60):
            offset = generator.randrange(len(data) + 10)
            for _step in range(generator.choice([1, 8])):
                size = generator.choice([1, 4096, 300_000, 2 * BLOCK_BYTES])
                same(os.pread(file.fileno(), size, offset), data[offset : offset + size])
                offset += size
        with mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ) as mapped:
            same(mapped[:], data)


def other_clients(cluster: Howdah, here: Path, hdfs: str) -> None:
    (here / "a").write_text("first")
    with mounted(cluster, "--path", hdfs) as other, (here / "a").open("rb", buffering=0) as reader:
        same(reader.read(), b"first")
        with (other / "a").open("ab", buffering=0) as writer:
            writer.write(b" second")
            os.fsync(writer.fileno())
            same(reader.read(), b" second")
            with fails(errno.EBUSY), (here / "a").open("ab", buffering=0) as rival:
                rival.write(b"x")
        (other / "new").write_text("replaced")
        (other / "new").rename(other / "a")
        same((here / "a").read_text(), "replaced")


def folders(cluster: Howdah, here: Path, hdfs: str) -> None:
    names = sorted(f"{number}-{'x' * (number % 90)}" for number in range(MANY))
    cluster.shell("-mkdir", *(f"{hdfs}/{name}" for name in names))
    same(sorted(path.name for path in here.iterdir()), names)
    same(shell('ls -a "$1" | wc -l', here), f"{MANY + 2}\n")


def snapshots(cluster: Howdah, here: Path, hdfs: str) -> None:
    (here / "file").write_text("then")
    cluster.run(cluster.tool("dfsadmin", "-allowSnapshot", hdfs))
    cluster.shell("-createSnapshot", hdfs, "monday")
    (here / "file").write_text("now")
    frozen = here / ".snapshot/monday"
    same([path.name for path in (here / ".snapshot").iterdir()], ["monday"])
    same([path.read_text() for path in frozen.iterdir()], ["then"])
    with fails(errno.EROFS):
        (frozen / "file").write_text("never")
    same((here / "file").read_text(), "now")


def attributes(cluster: Howdah, here: Path, hdfs: str) -> None:
    file = here / "file"
    file.touch()
    os.setxattr(file, "user.origin", b"mount")
    same((os.listxattr(file), os.getxattr(file, "user.origin")), (["user.origin"], b"mount"))
    host.expect(
        'user.origin="mount"' in cluster.shell("-getfattr", "-d", f"{hdfs}/file"), "no xattr"
    )
    with fails(errno.EEXIST):
        os.setxattr(file, "user.origin", b"", os.XATTR_CREATE)
    os.removexattr(file, "user.origin")
    with fails(errno.ENODATA):
        os.getxattr(file, "user.origin")
    same([os.access(file, mode) for mode in (os.R_OK, os.W_OK, os.X_OK)], [True, True, False])
    host.expect(os.statvfs(here).f_bavail > 0, "no free space is shown")


def refusals(cluster: Howdah, here: Path, hdfs: str) -> None:
    file = here / "full/file"
    file.parent.mkdir()
    (here / "empty").mkdir()
    file.write_text("kept")
    descriptor = os.open(file, os.O_WRONLY)
    with fails(errno.EOPNOTSUPP):
        os.write(descriptor, b"over")
    with fails(errno.EOPNOTSUPP):
        os.close(descriptor)
    with file.open("r+b") as opened, fails(errno.ENODEV):
        mmap.mmap(opened.fileno(), 0)
    same(file.read_text(), "kept")
    acts: list[tuple[int, Callable[[], object]]] = [
        (errno.EPERM, lambda: (here / "link").symlink_to("file")),
        (errno.EPERM, lambda: (here / "link").hardlink_to(file)),
        (errno.EPERM, lambda: os.mkfifo(here / "pipe")),
        (errno.ENOTEMPTY, file.parent.rmdir),
        (errno.ENOTEMPTY, lambda: (here / "empty").rename(file.parent)),
        (errno.EEXIST, lambda: file.touch(exist_ok=False)),
        (errno.ENOENT, (here / "missing").stat),
        (errno.EINVAL, (here / "a:b").touch),
        (errno.EILSEQ, (here / os.fsdecode(b"\xff")).touch),
        (errno.ENAMETOOLONG, (here / ("n" * 256)).touch),
        (errno.EFBIG, lambda: os.truncate(file, 1 << 40)),
    ]
    for code, act in acts:
        with fails(code):
            act()
    file.chmod(0o600)
    with mounted(cluster, "--path", hdfs, user="guest") as guests:
        with fails(errno.EACCES):
            (guests / "full/file").read_text()
        with fails(errno.EACCES):
            (guests / "new").touch()
        with fails(errno.EPERM):
            (guests / "full/file").chmod(0o666)
    with mounted(cluster, "--read-only", "--path", hdfs) as frozen, fails(errno.EROFS):
        (frozen / "full/file").unlink()


def failed_write(cluster: Howdah, here: Path, hdfs: str) -> None:
    cluster.run(cluster.tool("dfsadmin", "-setSpaceQuota", "1", hdfs))
    descriptor = os.open(here / "file", os.O_WRONLY | os.O_CREAT)
    # It waits in a buffer, so only `close` can tell.
    same(os.write(descriptor, b"lost"), 4)
    with fails(errno.EDQUOT):
        os.close(descriptor)


CASES = [
    tools,
    tools_as_user,
    appends,
    pandas,
    random_reads,
    other_clients,
    folders,
    snapshots,
    attributes,
    refusals,
    failed_write,
]


def main() -> int:
    host.require("rsync", "rsync")
    with ExitStack() as stack:
        settings = {"dfs.blocksize": BLOCK_BYTES}
        cluster = Howdah(stack.enter_context(host.scratch()), Shape(), settings=settings)
        root = stack.enter_context(mounted(stack.enter_context(cluster)))

        def in_own_folder(case: Callable[[Howdah, Path, str], None]) -> None:
            (root / case.__name__).mkdir()
            try:
                case(cluster, root / case.__name__, f"/{case.__name__}")
            except OSError as error:
                raise host.Failure(repr(error)) from error

        cases = {case.__name__: partial(in_own_folder, case) for case in CASES}
        return run_cases("e2e/mount/run", __doc__, cases)


if __name__ == "__main__":
    host.main(main)
