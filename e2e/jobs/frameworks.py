"""Spark and mrjob, as PyPI has them."""

import json
import shlex
from pathlib import Path

from bench.testbed import hadoop, host, howdah
from bench.testbed.host import Argument, expect

from .lab import INPUT, PROGRAMS, Lab, expect_counts, find, job_jar, python, word_counts


def spark_home() -> Path:
    return next(python().parent.parent.glob("lib/python*/site-packages/pyspark"))


def spark_submit(lab: Lab, name: str, *arguments: Argument) -> str:
    """Runs an application to its end, and returns what its submitter printed."""
    environment = [f"SPARK_HOME={spark_home()}", f"PYSPARK_PYTHON={python()}"]
    submit: list[Argument] = [*environment, spark_home() / "bin/spark-submit", "--master", "yarn"]
    options: list[Argument] = ["--name", name, "--num-executors", 2]
    printed = lab.run(lab.as_user(*submit, *options, *arguments)).stdout

    def has_succeeded() -> bool:
        listed = lab.run(lab.tool("yarn", "application", "-list", "-appStates", "ALL")).stdout
        row = find(rf"^\s*application_\S+\s+{name}\s+(.*)", listed).split()
        expect(row[0] == "SPARK" and row[4] in ("UNDEFINED", "SUCCEEDED"), listed)
        return row[4] == "SUCCEEDED"

    # In client mode the submitter may exit before the master has said how it went.
    host.wait_until(f"{name} has succeeded", has_succeeded, period=0.5)
    return printed


def spark_client(lab: Lab) -> None:
    """With no settings at all, so Spark's own jars travel through HDFS."""
    spark_submit(lab, "spark-client", PROGRAMS / "spark_words.py", INPUT, "spark-client")
    expect_counts(lab.output("spark-client"), word_counts())


def spark_cluster(lab: Lab) -> None:
    """With Spark's jars installed on the nodes."""
    settings = [
        *("--conf", f"spark.yarn.jars=local:{spark_home()}/jars/*"),
        *("--conf", f"spark.pyspark.python={python()}"),
    ]
    job: list[Argument] = [PROGRAMS / "spark_words.py", INPUT, "spark-cluster"]
    spark_submit(lab, "spark-cluster", "--deploy-mode", "cluster", *settings, *job)
    expect_counts(lab.output("spark-cluster"), word_counts())


def mrjob(lab: Lab, hadoop_command: Path) -> None:
    """mrjob uploads the input, runs the job, prints the output and cleans up, all by `hadoop`."""
    runner = ["--runner=hadoop", "--no-conf", f"--hadoop-bin={hadoop_command}"]
    runner += [f"--hadoop-streaming-jar={job_jar('streaming')}", f"--python-bin={python()}"]
    inputs = sorted((lab.scratch / "text").iterdir())
    done = lab.run(lab.as_user(python(), PROGRAMS / "mrjob_words.py", *runner, *inputs))
    pairs = (line.split("\t") for line in done.stdout.splitlines())
    expect_counts((f"{json.loads(word)}\t{count}" for word, count in pairs), word_counts())
    words = int(find(r"^\t\tseen=(\d+)", done.stderr))
    expect(words == word_counts().total(), f"mrjob's counter saw {words} words")


def mrjob_with_howdah(lab: Lab) -> None:
    link = lab.scratch / "hadoop"
    link.symlink_to(howdah.binary())
    mrjob(lab, link)


def mrjob_with_stock_client(lab: Lab) -> None:
    """Maven has no `hadoop` script, so this one starts the classes that Apache's would."""
    commands = {"fs": "dfs", "jar": "jar", "version": "version"}
    java = shlex.join(host.words(lab.java()))
    cases = "".join(
        f'{command}) shift; exec {java} {hadoop.TOOLS[tool]} "$@" ;;\n'
        for command, tool in commands.items()
    )
    script = lab.scratch / "stock-hadoop"
    script.write_text(f"#!/bin/sh\ncase $1 in\n{cases}esac\nexit 1\n")
    script.chmod(0o755)
    mrjob(lab, script)
