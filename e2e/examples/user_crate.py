"""Runs `examples/rust-job`, which is $HOWDAH_RUST_JOB or else built from this checkout."""

import json
import os
import random
import subprocess
from collections import Counter
from pathlib import Path

from bench.testbed import host, howdah
from bench.testbed.host import expect
from bench.testbed.suite import step

from .stage import Stage


def program() -> Path:
    named = os.environ.get("HOWDAH_RUST_JOB")
    return Path(named).resolve() if named else howdah.build("rust-job")


def words(stage: Stage) -> None:
    chance = random.Random(1)
    files = [[f"w{chance.randrange(70) ** 2 // 7}" for _ in range(3000)] for _ in range(3)]
    for number, file in enumerate(files):
        stage.put(f"/words/in/{number}", "\n".join(file).encode())
    stop_words = stage.scratch / "mine"
    stop_words.write_text("w14\nw17\n")
    options = ["-Dmapreduce.job.reduces=3", "-Dwords.min-length=3"]
    options += ["-files", f"{stop_words}#stop-words"]
    printed = stage.cluster.run([program(), *options, "words", "/words/in", "/words/out"]).stdout

    everything = [word for file in files for word in file]
    counts = Counter(word for word in everything if len(word) >= 3 and word not in ("w14", "w17"))
    ranking = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    parts = stage.parts("/words/out").values()
    expected = "".join(f"{count}\t{word}\n" for word, count in ranking)
    expect(b"".join(parts).decode() == expected, "the ranking is wrong")
    expect(len(parts) == 3 and all(parts), "the three part files do not share the words")
    expect(printed == f"Skipped {len(everything) - counts.total()} words\n", printed)
    step(f"{len(ranking)} words in a total order")


def weather(stage: Stage) -> None:
    stage.put("/weather/stations", b"7\tOslo\n300\tLima\n")
    stage.put("/weather/readings/a", b"7\t20\t-3.5\n8\t-1\t4\nnonsense\n")
    stage.put("/weather/readings/b", b"7\t100\t2.25\n7\t3\t9\n")
    job: host.Command = [program(), "-Dmapreduce.job.reduces=2", "-Dmapreduce.map.maxattempts=1"]
    job = [*job, "weather", "/weather/stations", "/weather/readings"]
    stage.cluster.run([*job, "/weather/out"])
    lines = b"".join(stage.parts("/weather/out").values()).decode().splitlines()
    summaries = {key: json.loads(value) for key, value in (line.split("\t") for line in lines)}
    expected = {
        "7": {"name": "Oslo", "readings": 3, "latest": [100, 2.25]},
        "8": {"name": None, "readings": 1, "latest": [-1, 4]},
        "300": {"name": "Lima", "readings": 0, "latest": None},
    }
    expect(summaries == expected and len(lines) == 3, f"the summaries are {lines}")
    rejected = stage.cluster.shell("-cat", "/weather/out/rejected/lines-m-*")
    expect(rejected == "nonsense\n", f"the rejected lines are {rejected!r}")
    frosts = stage.cluster.shell("-text", "/weather/out/frosts-r-*")
    expect(json.loads(frosts) == {"station": {"string": "Oslo"}, "celsius": -3.5}, frosts)

    stage.put("/weather/readings/c", b"9\t0\t-300\n")
    failed = subprocess.run(
        host.words([*job, "/weather/cold"]),
        env=stage.cluster.environment(),
        capture_output=True,
        text=True,
        timeout=900,
    )
    told = (
        "station 9 is colder than absolute zero" in failed.stderr and "weather.rs" in failed.stderr
    )
    expect(failed.returncode == 1 and told, f"the panic was not shown:\n{failed.stderr}")
    step("a panic fails the job with its message and place")
