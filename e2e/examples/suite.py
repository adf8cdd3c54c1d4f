"""Compares the built-in examples with Apache's, and runs a user's own Rust crate."""

import itertools
import random
import re
from collections.abc import Callable
from functools import partial

from bench.testbed import hadoop, host
from bench.testbed.cluster import Shape
from bench.testbed.host import Command, expect
from bench.testbed.howdah import Howdah
from bench.testbed.suite import run_cases, step

from . import user_crate
from .stage import Stage

ROWS = 100_003
ROW_BYTES = 100
# Blocks end in the middle of rows.
SMALL_BLOCKS = {"dfs.blocksize": host.MIB}

SYSTEMS = ("ours", "apache")
IO = "org.apache.hadoop.io"
LIB = "org.apache.hadoop.mapreduce.lib"


def terasort(stage: Stage) -> None:
    def generate_and_sort(system: str) -> list[Command]:
        return [
            ["teragen", "-Dmapreduce.job.maps=3", ROWS, f"/tera/{system}-rows"],
            ["terasort", "-Dmapreduce.job.reduces=4", f"/tera/{system}-rows", f"/tera/{system}"],
        ]

    for job in generate_and_sort("ours"):
        stage.ours(*job)
    parts = list(stage.parts("/tera/ours").values())
    sizes = [len(part) // ROW_BYTES for part in parts]
    expect(len(sizes) == 4 and min(sizes) > ROWS / 5, f"the parts have {sizes} rows")
    # Two rows change places within one file, and two files with each other.
    swapped = parts[0][ROW_BYTES : 2 * ROW_BYTES] + parts[0][:ROW_BYTES] + parts[0][2 * ROW_BYTES :]
    for number, part in enumerate([swapped, parts[2], parts[1], parts[3]]):
        stage.put(f"/tera/damaged/part-r-{number:05}", part)

    def validate(system: str) -> list[Command]:
        return [
            ["teravalidate", f"/tera/{name}", f"/tera/{system}-on-{name}"]
            for name in ("ours", "apache", "damaged")
        ]

    stage.apache([*generate_and_sort("apache"), *validate("apache")])
    warned = ["not sorted" in stage.ours(*job).stderr for job in validate("ours")]
    expect(warned == [False, False, True], f"our teravalidate warned for {warned}")
    # The local job runner generates all rows in one map, and samples other split points.
    for job, suffix in (("teragen", "-rows"), ("terasort", "")):
        our_rows, their_rows = (
            b"".join(stage.parts(f"/tera/{system}{suffix}").values()) for system in SYSTEMS
        )
        expect(our_rows == their_rows and len(our_rows) == ROWS * ROW_BYTES, f"{job} differs")
    for name in ("ours", "apache", "damaged"):
        report = stage.texts(f"/tera/apache-on-{name}")
        ours = stage.texts(f"/tera/ours-on-{name}")
        expect(ours == report, f"on {name}, our report is {ours} and Apache's {report}")
        text = report["part-r-00000"]
        if name == "damaged":
            expect("misorder" in text and "bad key partitioning" in text, f"accepted: {text}")
        else:
            expect(re.fullmatch(r"checksum\t[0-9a-f]+\n", text), f"{name} was rejected: {text}")
        step(f"both reports on {name}: {text.splitlines()[0]}, {text.count('error')} errors")


def grep(stage: Stage) -> None:
    chance = random.Random(1)
    pieces = [b"the ", b"The ", b"then", b"a1 ", b"22.5", b"\t", "naïve ".encode(), b"\xff", b"x=y"]
    pieces += [b"\n", b"\r\n", b"\n\n"]
    stage.put("/grep/in/a", b"\xef\xbb\xbf" + b"".join(chance.choices(pieces, k=400_000)))
    stage.put("/grep/in/b", b"the end")
    searches = [
        [r"[Tt]he\w*"],
        [r"^\S+|\d+\.\d$"],
        [r"(\p{Alpha})=(.\s?.)", "2"],
        [r"\Q2.\E5*|h*"],
        ["absent"],
    ]

    def jobs(system: str) -> list[Command]:
        return [
            ["grep", "/grep/in", f"/grep/{system}-{number}", *search]
            for number, search in enumerate(searches)
        ]

    stage.apache(jobs("apache"))
    for number, job in enumerate(jobs("ours")):
        stage.ours(*job)
        ours, theirs = (
            stage.parts(f"/grep/{system}-{number}")["part-r-00000"].splitlines()
            for system in SYSTEMS
        )
        # Hadoop does not fix the order of matches that are equally frequent.
        counts = [[line.split(b"\t")[0] for line in lines] for lines in (ours, theirs)]
        expect(sorted(ours) == sorted(theirs) and counts[0] == counts[1], f"{job} differs")
        step(f"{len(ours)} different matches of {searches[number][0]}")


def sort(stage: Stage) -> None:
    numbers = ["-12", "-1.5", "-1.25", "0", "0.5", "3", "20", "100.75"]
    names = ["", "a", "ab", "b", "é", "zebra"]
    lines = [f"{a}:{b}:{c}:end\tv\n" for a, b, c in itertools.product(names, numbers, names)]
    random.Random(1).shuffle(lines)
    stage.put("/sort/in/fields", "".join(lines).encode())

    def typed(key: str, *settings: str) -> Command:
        return [*settings, "-r", 3, "-outKey", f"{IO}.{key}", f"/sort/in/{key}"]

    def by_fields(order: str, partition: str) -> Command:
        settings = {
            "mapreduce.map.output.key.field.separator": ":",
            "mapreduce.job.output.key.comparator.class": f"{LIB}.partition.KeyFieldBasedComparator",
            "mapreduce.partition.keycomparator.options": order,
            "mapreduce.job.partitioner.class": f"{LIB}.partition.KeyFieldBasedPartitioner",
            "mapreduce.partition.keypartitioner.options": partition,
        }
        formats = ["-inFormat", f"{LIB}.input.KeyValueTextInputFormat"]
        formats += ["-outFormat", f"{LIB}.output.TextOutputFormat"]
        types = ["-outKey", f"{IO}.Text", "-outValue", f"{IO}.Text"]
        return [*hadoop.definitions(settings), "-r", 3, *formats, *types, "/sort/in/fields"]

    # No two keys are equal under any of these, so Hadoop fixes every record's place.
    sorts = [
        *(typed(f"{name}Writable") for name in ("Bytes", "Int", "Long", "VLong", "Double")),
        typed(
            "IntWritable",
            f"-Dmapreduce.job.partitioner.class={LIB}.partition.TotalOrderPartitioner",
            "-Dmapreduce.totalorderpartitioner.path=/sort/in/points",
        ),
        by_fields("-k2,2nr -k3,3 -k1,1r", "-k1,1"),
        by_fields("-r -k3.2,3.3 -k2n -k1", "-k2.2,3.1 -k9"),
        by_fields("-k1.3,1 -k1", ""),
    ]

    def jobs(system: str) -> list[Command]:
        return [["sort", *job, f"/sort/{system}-{number}"] for number, job in enumerate(sorts)]

    stage.apache([["SortInputs", "/sort/in"], *jobs("apache")])
    for number, job in enumerate(jobs("ours")):
        stage.ours(*job)
        ours, theirs = stage.texts(f"/sort/ours-{number}"), stage.texts(f"/sort/apache-{number}")
        expect(ours == theirs and sum(map(bool, ours.values())) > 1, f"{job} differs")
    step(f"{len(sorts)} sorts agree, part file by part file")

    stage.ours("sort", "-totalOrder", "0.1", 1000, 10, *typed("LongWritable"), "/sort/total")
    parts = stage.texts("/sort/total").values()
    keys = [int(line.split("\t")[0]) for part in parts for line in part.splitlines()]
    expect(all(parts) and len(keys) == 3000 and keys == sorted(keys), "the order is not total")


def pi(stage: Stage) -> None:
    jobs: list[Command] = [["pi", 3, 7], ["pi", 7, 1_000_003]]
    estimate = re.compile(r"Estimated value of Pi is \S+")
    theirs = estimate.findall(stage.apache(jobs))
    ours = estimate.findall("".join(stage.ours(*job).stdout for job in jobs))
    expect(ours == theirs and len(ours) == len(jobs), f"we say {ours}, and Apache {theirs}")
    step(ours[-1])


def benchmarks(stage: Stage) -> None:
    def labels(report: str) -> list[str]:
        """Takes a report away, and returns its lines without their figures."""
        lines = (stage.scratch / report).read_text().splitlines()
        (stage.scratch / report).unlink()
        return [line.rpartition(": ")[0] for line in lines]

    reports = ["TestDFSIO_results.log", "NNBench_results.log"]
    files = ["-nrFiles", "2", "-fileSize", "1500KB"]
    nnbench: Command = ["nnbench", "-operation", "create_write", "-blockSize", host.MIB]
    stage.ours("TestDFSIO", "-write", "-resFile", "unread", *files)
    stage.apache([["TestDFSIO", "-read", *files], [*nnbench, "-startTime", 0]])
    theirs = [labels(report) for report in reports]
    stage.ours("TestDFSIO", "-read", *files)
    stage.ours(*nnbench)
    for report, expected in zip(reports, theirs, strict=True):
        ours = labels(report)
        expect(ours == expected, f"our {report} has {ours}, and Apache's {expected}")
    step("both TestDFSIOs read our files, and both reports have Apache's lines")


def on_a_cluster(case: Callable[[Stage], None]) -> None:
    with (
        host.scratch() as scratch,
        Howdah(scratch / "cluster", Shape(workers=2), settings=SMALL_BLOCKS) as cluster,
    ):
        case(Stage(cluster, scratch))


CASES = {
    case.__name__: partial(on_a_cluster, case)
    for case in (terasort, grep, sort, pi, benchmarks, user_crate.words, user_crate.weather)
}

if __name__ == "__main__":
    host.main(lambda: run_cases("e2e/examples/run", __doc__, CASES))
