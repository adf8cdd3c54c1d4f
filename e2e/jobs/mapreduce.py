"""Apache's MapReduce jars, submitted by Apache's client."""

import re
import tarfile
from collections import Counter
from fractions import Fraction

from bench.testbed import hadoop, host, wordcount
from bench.testbed.host import Argument, Command, expect

from .lab import (
    INPUT,
    INPUT_FILES,
    USER,
    Lab,
    application_in,
    expect_counts,
    find,
    job_jar,
    texts,
    word_counts,
)

TWO_REDUCERS = "-Dmapreduce.job.reduces=2"
ROWS = 50_000


def example(lab: Lab, *arguments: Argument) -> Command:
    return lab.stock("jar", job_jar("mapreduce-examples"), *arguments)


def streaming_job(lab: Lab, *arguments: Argument) -> Command:
    return lab.stock("jar", job_jar("streaming"), *arguments)


def count_words(lab: Lab) -> None:
    log = lab.run(example(lab, "wordcount", TWO_REDUCERS, INPUT, "wordcount")).stderr
    expect_counts(lab.output("wordcount"), word_counts())
    shuffled = wordcount.counters(log.replace("Maps =", "Maps="))["Shuffled Maps"]
    expect(shuffled == 2 * INPUT_FILES, f"two reducers fetched {shuffled} map outputs")

    # From here on only the history server knows the job.
    application = application_in(log)
    host.wait_until(
        "the master exits",
        lambda: not any(application.encode() in line for line in lab.command_lines()),
        period=0.5,
    )
    job, lines = application.replace("application", "job"), "".join(texts()).count("\n")
    status = lab.run(lab.stock("job", "-status", job)).stdout
    expect(find(r"^Job state: (\w+)", status) == "SUCCEEDED", status)
    expect(wordcount.counters(status)["Map input records"] == lines, status)
    counter = ["org.apache.hadoop.mapreduce.TaskCounter", "MAP_INPUT_RECORDS"]
    own = lab.run(lab.tool("job", "-counter", job, *counter)).stdout
    expect(own == f"{lines}\n", f"howdah job counts {own!r} lines, not {lines}")
    logs = lab.run(lab.tool("yarn", "logs", "-applicationId", application)).stdout
    expect("MRAppMaster" in logs and "YarnChild" in logs, "the containers' logs were not gathered")


def grep(lab: Lab) -> None:
    pattern = "ab[cd]+"
    lab.run(example(lab, "grep", INPUT, "grep", pattern))
    found = [line.split("\t") for line in lab.output("grep")]
    matches = Counter(re.findall(pattern, "".join(texts())))
    expect_counts((f"{match}\t{count}" for count, match in found), matches)
    counts = [int(count) for count, _ in found]
    expect(counts == sorted(counts, reverse=True), "the matches are not sorted by count")


def halton(index: int, base: int) -> Fraction:
    rest, digit = divmod(index, base)
    return (digit + halton(rest, base)) / base if index else Fraction(0)


def pi(lab: Lab) -> None:
    """The example's points are a Halton sequence, so its estimate is known exactly."""
    maps, samples = 2, 1000
    printed = lab.run(example(lab, "pi", maps, samples)).stdout
    half, points = Fraction(1, 2), range(1, maps * samples + 1)
    inside = sum((halton(n, 2) - half) ** 2 + (halton(n, 3) - half) ** 2 <= half**2 for n in points)
    estimate = find(r"Estimated value of Pi is ([\d.]+)", printed)
    expect(
        Fraction(estimate) == Fraction(4 * inside, len(points)), f"{estimate} from {inside} hits"
    )


def terasort(lab: Lab) -> None:
    generated = wordcount.counters(lab.run(example(lab, "teragen", ROWS, "rows")).stderr)
    counters = wordcount.counters(
        lab.run(example(lab, "terasort", TWO_REDUCERS, "rows", "sorted")).stderr
    )
    expect(counters["Reduce output records"] == ROWS, f"terasort counted {counters}")
    lab.run(example(lab, "teravalidate", "sorted", "verdict"))
    # Rows out of order would add lines, and a lost or changed row would change the sum.
    verdict = lab.output("verdict")
    expect(verdict == [f"checksum\t{generated['CHECKSUM']:x}"], f"teravalidate says {verdict[:3]}")


def dfsio(lab: Lab) -> None:
    jar = hadoop.artifact("hadoop-mapreduce-client-jobclient", "tests")
    folder = f"/user/{USER}/dfsio"
    for mode in ("write", "read"):
        results = lab.scratch / f"dfsio-{mode}"
        options = [f"-Dtest.build.data={folder}", f"-{mode}", "-nrFiles", "2", "-size", "4MB"]
        # The jar's own driver fails in 3.5.0, on a program that has lost its `main`.
        program = "org.apache.hadoop.fs.TestDFSIO"
        lab.run(lab.as_user(*lab.java(jar), program, *options, "-resFile", results))
        report = results.read_text()
        expect(find(r"Number of files: (\d+)", report) == "2", report)
        expect(find(r"Total MBytes processed: ([\d.]+)", report) == "8", report)
    sizes = lab.shell("-stat", "%b", f"{folder}/io_data/*").split()
    expect(sizes == [str(4 * host.MIB)] * 2, f"the files have {sizes} bytes")


def streaming(lab: Lab) -> None:
    """One script is shipped as a file, and the other inside an archive."""
    archive = lab.scratch / "scripts.tar.gz"
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(wordcount.SCRIPTS / "reducer.py", "bin/reducer.py")
    shipped = ["-files", f"{wordcount.SCRIPTS}/mapper.py", "-archives", f"{archive}#unpacked"]
    programs = ["-mapper", "mapper.py", "-reducer", "python3 unpacked/bin/reducer.py"]
    lab.run(streaming_job(lab, *shipped, "-input", INPUT, "-output", "streaming", *programs))
    expect_counts(lab.output("streaming"), word_counts())


def failing_job(lab: Lab) -> None:
    options = ["-Dmapreduce.map.maxattempts=1", "-input", f"{INPUT}/0.txt", "-output", "failed"]
    job = streaming_job(lab, *options, "-mapper", "sh -c 'cat >/dev/null; exit 7'")
    log = lab.run(["sh", "-c", '! "$@"', "sh", *job]).stderr
    expect("failed with state FAILED" in log, host.tail(log))
    status = lab.yarn("application", "-status", application_in(log))
    expect(find(r"Final-State : (\w+)", status) == "FAILED", status)
