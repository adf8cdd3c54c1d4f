"""Builds the fuzzer, runs each target for an amount of CPU time, and fails on a finding."""

import argparse
import os
import re
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
OUTPUT = HERE.parent.parent / "target" / "fuzz"
TARGETS = ["formats", "text", "wire", "credentials", "stored"]

MAX_INPUT_BYTES = 8192
# The formats allow a block of 256 MiB, and a reader may hold a few of them.
MAX_RESIDENT_MIB = 1536
# Catches a huge allocation that is never touched, and so never becomes resident.
MAX_ADDRESS_BYTES = 4 << 30
# For an input that waits. The program itself ends one that takes ten seconds of CPU.
MAX_WAIT_SECONDS = 600


def build() -> Path:
    wrapped = os.environ | {"RUSTC_WRAPPER": str(HERE / "instrument")}
    subprocess.run(["cargo", "build", "--target-dir", OUTPUT], cwd=HERE, env=wrapped, check=True)
    return OUTPUT / "debug" / "howdah-fuzz"


def cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def fuzz(program: Path, target: str, seconds: int) -> bool:
    """Prints one line about the run, and tells whether it found nothing."""
    corpus, findings = OUTPUT / "corpus" / target, OUTPUT / "findings"
    corpus.mkdir(parents=True, exist_ok=True)
    findings.mkdir(exist_ok=True)
    log = OUTPUT / f"{target}.log"
    options = {
        "max_len": MAX_INPUT_BYTES,
        "rss_limit_mb": MAX_RESIDENT_MIB,
        "timeout": MAX_WAIT_SECONDS,
        "report_slow_units": MAX_WAIT_SECONDS,
        "entropic_scale_per_exec_time": 1,
        "artifact_prefix": findings / f"{target}-",
        "print_funcs": 0,
        "print_final_stats": 1,
    }
    command = [str(program), str(corpus), *(f"-{name}={value}" for name, value in options.items())]
    environment = os.environ | {"FUZZ_TARGET": target, "FUZZ_SEEDS": str(corpus)}
    used = 0.0
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as fuzzer,
    ):
        resource.prlimit(fuzzer.pid, resource.RLIMIT_AS, (MAX_ADDRESS_BYTES, MAX_ADDRESS_BYTES))
        while fuzzer.poll() is None and (used := cpu_seconds(fuzzer.pid)) < seconds:
            time.sleep(0.5)
        # libFuzzer finishes its input, prints its figures and exits with 0.
        fuzzer.send_signal(signal.SIGUSR1)

    report = log.read_text(errors="replace")
    figures = dict(re.findall(r"stat::(\w+): +(\d+)", report))
    is_clean = fuzzer.returncode == 0 and used >= seconds
    print(
        f"{target:<12} {used:5.0f} s of CPU",
        f"{int(figures.get('number_of_executed_units', 0)):>11,} inputs",
        f"{figures.get('peak_rss_mb', '?'):>5} MiB at most ",
        "nothing found" if is_clean else f"FAILED, see {log}",
        flush=True,
    )
    return is_clean


def main() -> int:
    parser = argparse.ArgumentParser(prog="e2e/fuzz/run", description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="CPU time for each target")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=" ".join(TARGETS))
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"no such target: {' '.join(sorted(unknown))}")
    program = build()
    results = [fuzz(program, target, arguments.seconds) for target in arguments.targets or TARGETS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
