"""Installs each client by its package name, once."""

import shutil
from pathlib import Path

from bench.testbed import hadoop, host

HERE = Path(__file__).parent
GO_VERSION = "v2.9.0"
GO_CLIENT = f"github.com/colinmarc/hdfs/v2@{GO_VERSION}"


def java(version: str) -> list[Path]:
    """The class path of our exercise on one version of Hadoop's client."""
    pom, source = HERE / "java/pom.xml", HERE / "java/Exercise.java"

    def install(folder: Path) -> None:
        host.require("javac", "default-jdk-headless")
        host.require("mvn", "maven")
        host.say(f"installing the Hadoop {version} client")
        options = [f"-Dhadoop.version={version}", f"-DoutputDirectory={folder}/lib"]
        host.run(
            [
                "mvn",
                "--batch-mode",
                "--quiet",
                "--file",
                pom,
                f"{hadoop.PLUGIN}:copy-dependencies",
                *options,
            ]
        )
        host.run(["javac", "-proc:none", "-cp", folder / "lib/*", "-d", folder / "classes", source])

    folder = host.cached(f"client-hadoop-{version}", [pom, source], install)
    return [hadoop.HERE / "logging", folder / "classes", folder / "lib/*"]


def python() -> Path:
    """An interpreter that has the Python clients."""
    return host.python("client-python", HERE / "python/requirements.txt")


def go() -> Path:
    """Our exercise, built against the Go client."""
    source = HERE / "go/main.go"

    def install(folder: Path) -> None:
        host.require("go", "golang-go")
        host.say("installing the Go client")
        shutil.copy(source, folder)
        for step in (["mod", "init", "exercise"], ["get", GO_CLIENT], ["build", "-mod=mod"]):
            host.run(["go", "-C", folder, *step])

    return host.cached(f"client-go-{GO_VERSION}", [source], install) / "exercise"
