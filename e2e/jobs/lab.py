"""A `howdah up` whose nodes have Java and Hadoop's jars, and Apache's clients for it."""

import functools
import itertools
import random
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from bench.testbed import hadoop, host
from bench.testbed.cluster import Shape
from bench.testbed.host import Argument, Command, expect
from bench.testbed.howdah import Howdah

HERE = Path(__file__).parent
PROGRAMS = HERE / "programs"
# Jobs run as someone who is not the superuser.
USER = "alice"
INPUT = f"/user/{USER}/text"
INPUT_FILES = 2
# Every JVM here lives for seconds.
BRIEF_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def job_jar(name: str) -> Path:
    return next((hadoop.home() / "lib").glob(f"hadoop-{name}-*.jar"))


@functools.cache
def hadoop_home() -> Path:
    """Hadoop's framework as a node has it. It lacks the jobs' jars, so those must be shipped."""

    def link(folder: Path) -> None:
        jars = folder / "share/hadoop/common/lib"
        jars.mkdir(parents=True)
        for jar in (hadoop.home() / "lib").iterdir():
            if not re.search("hadoop-(mapreduce-examples|streaming)|-tests", jar.name):
                (jars / jar.name).hardlink_to(jar)

    return host.cached("hadoop-home", [hadoop.HERE / "pom.xml", Path(__file__)], link)


@functools.cache
def python() -> Path:
    """An interpreter that has Spark and mrjob."""
    return host.python("jobs-python", HERE / "requirements.txt")


@functools.cache
def texts() -> list[str]:
    rng = random.Random(1)
    words = ["".join(letters) for letters in itertools.product("abcdeéж象", repeat=4)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]

    def text() -> str:
        chosen = rng.choices(words, weights, k=50_000)
        return "".join(" ".join(chosen[at : at + 10]) + "\n" for at in range(0, len(chosen), 10))

    return [text() for _ in range(INPUT_FILES)]


def word_counts() -> Counter[str]:
    return Counter("".join(texts()).split())


def expect_counts(lines: Iterable[str], counts: Mapping[str, int]) -> None:
    found, expected = Counter(lines), Counter(f"{word}\t{count}" for word, count in counts.items())
    missing, surplus = list(expected - found), list(found - expected)
    expect(
        not missing and not surplus,
        f"{len(missing)} lines are missing, such as {missing[:3]}, "
        f"and {len(surplus)} are surplus, such as {surplus[:3]}",
    )


def find(pattern: str, text: str) -> str:
    """The first group of the last match."""
    matches: list[str] = re.findall(pattern, text, re.MULTILINE)
    expect(matches, f"nothing matches {pattern!r} in:\n{host.tail(text)}")
    return matches[-1]


def application_in(log: str) -> str:
    return "application_" + find(r"(?:application|job)_(\d+_\d+)", log)


class Lab(Howdah):
    def __init__(self, scratch: Path, auth: str = "token") -> None:
        # Three containers at a time on each node, however many cores this machine has.
        settings = {"yarn.nodemanager.resource.cpu-vcores": 3}
        shape = Shape(node_memory_mb=6144)
        super().__init__(scratch / "cluster", shape, auth=auth, settings=settings)
        self.scratch = scratch

    def environment(self) -> Mapping[str, str]:
        java = {"HADOOP_HOME": str(hadoop_home()), "JAVA_TOOL_OPTIONS": BRIEF_JVM}
        return {**super().environment(), **java}

    def start(self) -> None:
        super().start()
        local = self.scratch / "text"
        local.mkdir()
        for number, text in enumerate(texts()):
            (local / f"{number}.txt").write_text(text, encoding="utf-8")
        self.shell("-mkdir", "-p", f"/user/{USER}")
        self.shell("-put", local, INPUT)
        self.shell("-chown", "-R", USER, f"/user/{USER}")

    def as_user(self, *command: Argument) -> Command:
        """Some jobs leave files in the current folder, so that is the scratch folder."""
        token = [] if self.auth == "simple" else [f"{hadoop.TOKEN_FILE}={self.token_file(USER)}"]
        names = [f"{variable}={USER}" for variable in ("HADOOP_USER_NAME", "USER", "LOGNAME")]
        return ["env", f"--chdir={self.scratch}", *names, *token, *command]

    def java(self, *classes: Path) -> Command:
        """A JVM with Apache's client, and the cluster's settings as `howdah up` wrote them."""
        framework = [hadoop.HERE / "logging", hadoop_home() / "share/hadoop/common/lib/*"]
        return ["java", "-cp", hadoop.joined([self.conf_dir, *classes, *framework])]

    def stock(self, name: str, *arguments: Argument) -> Command:
        return self.as_user(*self.java(), hadoop.TOOLS[name], *arguments)

    def yarn(self, command: str, *arguments: Argument) -> str:
        """What Apache's `yarn` command prints."""
        if command in ("node", "queue"):
            return self.run(self.stock(command, *arguments)).stdout
        return self.run(self.stock("application", command, *arguments)).stdout

    def output(self, folder: str) -> list[str]:
        """The lines of a committed output folder in the user's home."""
        path = f"/user/{USER}/{folder}"
        self.shell("-test", "-f", f"{path}/_SUCCESS")
        return self.shell("-cat", f"{path}/part-*").splitlines()

    def command_lines(self) -> list[bytes]:
        """Those of the cluster's daemons and containers."""
        found = []
        for process in self.process_tree():
            with suppress(OSError):
                found.append(Path(f"/proc/{process.pid}/cmdline").read_bytes())
        return found
