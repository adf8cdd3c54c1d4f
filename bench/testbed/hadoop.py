"""Apache Hadoop from its Maven artifacts, and its stock Java client."""

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import host
from .host import Argument, Command

Settings = Mapping[str, object]

HERE = Path(__file__).parent
VERSION = "3.5.0"
TOKEN_FILE = "HADOOP_TOKEN_FILE_LOCATION"
PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"

# Hadoop's commands, and the classes that its own scripts start for them.
TOOLS = {
    "application": "org.apache.hadoop.yarn.client.cli.ApplicationCLI",
    "dfs": "org.apache.hadoop.fs.FsShell",
    "dfsadmin": "org.apache.hadoop.hdfs.tools.DFSAdmin",
    "example": "org.apache.hadoop.examples.ExampleDriver",
    "fsck": "org.apache.hadoop.hdfs.tools.DFSck",
    "haadmin": "org.apache.hadoop.hdfs.tools.DFSHAAdmin",
    "jar": "org.apache.hadoop.util.RunJar",
    "job": "org.apache.hadoop.mapred.JobClient",
    "node": "org.apache.hadoop.yarn.client.cli.NodeCLI",
    "queue": "org.apache.hadoop.yarn.client.cli.QueueCLI",
    "streaming": "org.apache.hadoop.streaming.HadoopStreaming",
    "version": "org.apache.hadoop.util.VersionInfo",
}

JVM_OPTIONS = [
    "-Djava.net.preferIPv4Stack=true",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    # The default collector's background threads only cost time on a small machine.
    "-XX:+UseParallelGC",
]


def maven(goal: str, selection: str, into: Path, pom: Path = HERE / "pom.xml") -> None:
    host.require("mvn", "maven")
    quietly: Command = ["mvn", "--batch-mode", "--quiet", "--file", pom]
    host.run([*quietly, f"{PLUGIN}:{goal}", selection, f"-DoutputDirectory={into}"])


def artifact(name: str, classifier: str) -> Path:
    """One more of Hadoop's jars, which stays off the class path."""
    selection = f"-Dartifact=org.apache.hadoop:{name}:{VERSION}:jar:{classifier}"
    fetch = functools.partial(maven, "copy", selection)
    return next(host.cached(f"{name}-{classifier}", [HERE / "pom.xml"], fetch).glob("*.jar"))


@functools.cache
def home() -> Path:
    """Installs Hadoop on first use: `lib` holds it, `test-lib` adds JUnit."""
    host.require("javac", "default-jdk-headless")

    def install(folder: Path) -> None:
        host.say(f"installing Apache Hadoop into {host.CACHE}")
        maven("copy-dependencies", "-DincludeScope=runtime", folder / "lib")
        maven("copy-dependencies", "-DexcludeScope=runtime", folder / "test-lib")
        # The HDFS daemons insist on these, which only the binary distribution has.
        for application in ("hdfs", "datanode", "static"):
            (folder / "resources/webapps" / application).mkdir(parents=True)

    return host.cached("hadoop", [HERE / "pom.xml"], install)


def classpath() -> list[Path]:
    return [HERE / "logging", home() / "resources", home() / "lib/*"]


def joined(paths: Sequence[Path]) -> str:
    return ":".join(map(str, paths))


def compile_java(name: str, folder: Path, libraries: Sequence[Path] = ()) -> list[Path]:
    """Compiles our own Java against Hadoop, and returns what to add to the class path."""
    sources = sorted(folder.rglob("*.java"))
    against = joined([*classpath(), *libraries])

    def build(classes: Path) -> None:
        checks = ["-proc:none", "-Xlint:all,-path,-classfile", "-Werror"]
        host.run(["javac", *checks, "-cp", against, "-d", classes, *sources])

    return [host.cached(name, [HERE / "pom.xml", *sources], build), *libraries]


def java(
    conf_dir: Path,
    main_class: str,
    *arguments: Argument,
    classes: Sequence[Path] = (),
    options: Sequence[str] = (),
) -> Command:
    """The command that runs a class with Hadoop and a cluster's configuration."""
    path = joined([conf_dir, *classes, *classpath()])
    return ["java", *JVM_OPTIONS, *options, "-cp", path, main_class, *arguments]


def tool(conf_dir: Path, name: str, *arguments: Argument) -> Command:
    return java(conf_dir, TOOLS[name], *arguments)


def definitions(settings: Settings) -> list[str]:
    return [f"-D{key}={value}" for key, value in settings.items()]


def environment(conf_dir: Path) -> Mapping[str, str]:
    """The environment of a client, which acts as the user who started the cluster."""
    identity = ("HADOOP_USER_NAME", TOKEN_FILE)
    inherited = {key: value for key, value in os.environ.items() if key not in identity}
    # Hadoop's shell takes the encoding of paths from the locale.
    return inherited | {"HADOOP_CONF_DIR": str(conf_dir), "LC_ALL": "C.UTF-8"}
