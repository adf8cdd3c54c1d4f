"""Runs unmodified Java MapReduce, Spark and mrjob on our YARN, and checks what they compute."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial

from bench.testbed import hadoop, host
from bench.testbed.suite import run_cases

from . import faults, frameworks, mapreduce
from .lab import HERE, Lab


def delegation_token(lab: Lab) -> None:
    """One ResourceManager issues it, and the next accepts, renews and cancels it."""
    classes = hadoop.compile_java("jobs", HERE / "java", [hadoop.home() / "test-lib/*"])
    program, token = [*lab.java(*classes), "Delegation"], lab.scratch / "token"
    users = [] if lab.auth == "simple" else [lab.token_file("guest"), lab.token_file("renewer")]
    lab.run([*program, "issue", token])
    lab.kill_daemon("resourcemanager-0")
    lab.run([*program, "use", token, *users])


def delegation_token_under_simple(_: Lab) -> None:
    """There the tokens are the ResourceManager's own."""
    with host.scratch() as scratch, Lab(scratch, auth="simple") as lab:
        delegation_token(lab)


CASES: dict[str, Callable[[Lab], None]] = {
    "wordcount": mapreduce.count_words,
    "grep": mapreduce.grep,
    "pi": mapreduce.pi,
    "terasort": mapreduce.terasort,
    "TestDFSIO": mapreduce.dfsio,
    "streaming": mapreduce.streaming,
    "failing-job": mapreduce.failing_job,
    "spark-client": frameworks.spark_client,
    "spark-cluster": frameworks.spark_cluster,
    "mrjob-howdah": frameworks.mrjob_with_howdah,
    "mrjob-stock": frameworks.mrjob_with_stock_client,
    "yarn-command": faults.yarn_command,
    "resourcemanager-killed": faults.resourcemanager_killed,
    "nodemanager-killed": faults.nodemanager_killed,
    "delegation-token": delegation_token,
    "delegation-token-simple": delegation_token_under_simple,
}


def bound_cases(stack: ExitStack) -> dict[str, Callable[[], None]]:
    """The cases on one cluster, which the first of them starts and `stack` stops."""

    @cache
    def lab() -> Lab:
        return stack.enter_context(Lab(stack.enter_context(host.scratch())))

    def run(case: Callable[[Lab], None]) -> None:
        case(lab())

    return {name: partial(run, case) for name, case in CASES.items()}


def main() -> int:
    with ExitStack() as stack:
        return run_cases("e2e/jobs/run", __doc__, bound_cases(stack))


if __name__ == "__main__":
    host.main(main)
