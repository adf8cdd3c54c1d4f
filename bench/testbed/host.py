"""What the testbed needs from the machine that it runs on."""

import ctypes
import fcntl
import functools
import hashlib
import http.client
import os
import shlex
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NoReturn

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "howdah"
MIB = 1 << 20

Argument = str | int | Path
Command = Sequence[Argument]


class Failure(Exception):
    """Something did not hold; the message says what."""


def expect(condition: object, problem: str) -> None:
    if not condition:
        raise Failure(problem)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def main(program: Callable[[], int]) -> NoReturn:
    """Runs a program so that SIGTERM, like Ctrl-C, unwinds it and stops its clusters."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(program())
    except Failure as failure:
        sys.exit(f"error: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)


def tail(text: str, lines: int = 30) -> str:
    """The last lines, without Java's stack frames, which would push the cause out of sight."""
    return "\n".join([line for line in text.splitlines() if not line.startswith("\tat ")][-lines:])


def words(command: Command) -> list[str]:
    return [str(argument) for argument in command]


def run(
    command: Command, env: Mapping[str, str] | None = None, timeout: float = 900
) -> subprocess.CompletedProcess[str]:
    """Runs a command that must succeed, and captures what it prints."""
    name = shlex.join(words(command))
    try:
        done = subprocess.run(
            words(command),
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=timeout,
        )
    except subprocess.TimeoutExpired as expired:
        printed = (expired.stderr or b"").decode(errors="replace")
        raise Failure(f"{name} did not end in {timeout:.0f} s:\n{tail(printed)}") from None
    printed = tail(done.stdout + done.stderr)
    expect(done.returncode == 0, f"{name} exited with {done.returncode}:\n{printed}")
    return done


class Background:
    """A running command, with pipes for its input and output."""

    def __init__(self, process: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
        assert process.stdin and process.stdout
        self.input = process.stdin
        self.output = process.stdout
        self._process = process
        self._errors = errors

    def is_running(self) -> bool:
        return self._process.poll() is None

    def send(self, data: bytes) -> None:
        try:
            self.input.write(data)
            self.input.flush()
        except BrokenPipeError:
            self.finish()
            raise Failure("the command stopped reading its input") from None

    def finish(self) -> str:
        """Waits for the command to succeed, and returns its standard error."""
        with suppress(BrokenPipeError):
            self.input.close()
        status = self._process.wait()
        self._errors.seek(0)
        errors = self._errors.read().decode(errors="replace")
        expect(status == 0, f"the command exited with {status}:\n{tail(errors)}")
        return errors


@contextmanager
def background(command: Command, env: Mapping[str, str], timeout: float) -> Iterator[Background]:
    """Starts a command, which is killed when the block ends or the time is up."""
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(words(command), env=env, stdin=pipe, stdout=pipe, stderr=errors) as child,
    ):
        limit = threading.Timer(timeout, child.kill)
        limit.start()
        try:
            yield Background(child, errors)
        finally:
            limit.cancel()
            limit.join()
            child.kill()


def wait_until(
    what: str, holds: Callable[[], object], timeout: float = 120, period: float = 0.02
) -> None:
    deadline = time.monotonic() + timeout
    while not holds():
        expect(time.monotonic() < deadline, f"waited {timeout:.0f} s until {what}")
        time.sleep(period)


def require(needed: str | Path, package: str) -> None:
    """Installs a Debian package unless the program or file that it provides is present."""
    if needed.exists() if isinstance(needed, Path) else shutil.which(needed):
        return
    expect(
        os.geteuid() == 0 and shutil.which("apt-get"),
        f"{needed} is missing: install the package {package}",
    )
    say(f"installing {package}")
    apt = ["apt-get", "-o", "DPkg::Lock::Timeout=300", "--yes"]
    run([*apt, "update"])
    run([*apt, "install", package], os.environ | {"DEBIAN_FRONTEND": "noninteractive"})


def cached(name: str, inputs: Sequence[Path], build: Callable[[Path], None]) -> Path:
    """A folder in the cache that `build` fills, once for each content of `inputs`."""
    digest = hashlib.sha256(b"\0".join(path.read_bytes() for path in inputs))
    folder = CACHE / f"{name}-{digest.hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            unfinished = CACHE / f"{name}.unfinished"
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            build(unfinished)
            unfinished.rename(folder)
    return folder


def python(name: str, requirements: Path) -> Path:
    """An interpreter, in the cache, that has these packages."""

    def install(folder: Path) -> None:
        say(f"installing {requirements.relative_to(ROOT)}")
        run([sys.executable, "-m", "venv", folder])
        run([folder / "bin/python", "-m", "pip", "install", "--no-compile", "-r", requirements])

    return cached(name, [requirements], install) / "bin/python"


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder under TMPDIR that is deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="howdah-") as folder:
        yield Path(folder)


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


def http_get(port: int, path: str, ip: str = "127.0.0.1", timeout: float = 10) -> str | None:
    """A page from a daemon, or None while it does not serve one."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://{ip}:{port}{path}", timeout=timeout) as reply:
            return str(reply.read(), "utf-8")
    except (OSError, http.client.HTTPException):
        return None


@functools.cache
def enter_private_network() -> None:
    """Moves this process and its later children into a network that has only loopback.

    Nothing can be installed afterwards. It must be called before any thread starts.
    """
    new_uts, new_user, new_net = 0x04000000, 0x10000000, 0x40000000
    set_interface_flags, interface_up = 0x8914, 1
    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None, use_errno=True).unshare(new_net | new_uts | (new_user if user else 0)):
        raise Failure(f"cannot create a network namespace: {os.strerror(ctypes.get_errno())}")
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    # Java resolves the host's name, whose usual address does not exist in here.
    socket.sethostname("localhost")
    with socket.socket() as control:
        fcntl.ioctl(control, set_interface_flags, struct.pack("16sH22x", b"lo", interface_up))
