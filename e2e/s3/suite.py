"""Jobs and backups read and write a real S3-compatible server."""

import functools
import gzip
import random
import shutil
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bench.testbed import hadoop, host, howdah, processes, seaweed, suite
from bench.testbed.cluster import Shape
from bench.testbed.host import MIB, Argument, expect
from bench.testbed.howdah import Howdah

from .lab import Lab


def text(seed: int, lines: int) -> bytes:
    words = random.Random(seed).choices(range(5000), k=lines * 8)
    return b"".join(b"w%d%c" % (word, b"       \n"[n % 8]) for n, word in enumerate(words))


def counts(parts: dict[str, bytes]) -> dict[bytes, int]:
    lines = (line.split(b"\t") for part in parts.values() for line in part.splitlines())
    return {word: int(count) for word, count in lines}


def script_job(
    lab: Lab, name: str, maps: int, script: str, settings: hadoop.Settings | None = None
) -> list[Argument]:
    """The arguments of a streaming job that runs `script` in each map, and writes to `name`."""
    for number in range(maps):
        lab.put(f"{name}-in/{number}", b"line\n")
    file = lab.cluster.folder.parent / f"{name}.sh"
    file.write_text(f"cat >/dev/null\n{script}\n")
    fixed = {"mapreduce.job.maps": 1, "mapreduce.map.speculative": "false"}
    return [
        *hadoop.definitions({**fixed, **(settings or {})}),
        *["-files", str(file), "-mapper", f"sh -e {file.name}", "-numReduceTasks", "0"],
        *["-input", lab.store.url(f"{name}-in"), "-output", lab.store.url(name)],
    ]


def wordcount(lab: Lab) -> None:
    split, packed, odd = text(1, 20_000), text(2, 5000), text(3, 10)
    lab.put("words/2025/split.txt", split)
    lab.put("words/2025/packed.gz", gzip.compress(packed))
    lab.put("words/2026/", b"")
    lab.put("words/2026/a b+c%20&<é>?#:.txt", odd)
    lab.put("words/2026/empty", b"")
    lab.put("words/2026/_hidden", b"never")
    lab.put("words/other/skipped", b"never")
    paths = lab.store.url("words/20*"), lab.store.url("out é/a+b")
    small = ["-D", "fs.s3a.block.size=200k", "-D", "mapreduce.job.reduces=2"]
    printed = lab.howdah("example", "wordcount", *small, *paths)
    expect("number of splits:8" in printed, f"expected 5 splits and 3 whole files:\n{printed}")
    found = lab.objects("out é/a+b")
    expect(sorted(found) == ["_SUCCESS", "part-r-00000", "part-r-00001"], f"wrote {list(found)}")
    expect(counts(found) == Counter((split + packed + odd).split()), "the counts are wrong")
    lab.howdah("example", "wordcount", lab.store.url("words/*/{empty,none}"), lab.store.url("nil"))
    expect(lab.objects("nil") == {"_SUCCESS": b"", "part-r-00000": b""}, "no empty part file")
    lab.refused("already exists", "example", "wordcount", *paths)
    lab.expect_no_leftovers()


def many_objects(lab: Lab) -> None:
    """More than one page of a listing, into HDFS."""
    for number in range(1050):
        lab.put(f"many/{number}", b"one\n")
    combine = ["-D", "howdah.mapreduce.input.combine=true"]
    lab.howdah("example", "wordcount", *combine, lab.store.url("many"), "/many")
    found = lab.cluster.shell("-cat", "/many/part-*")
    expect(found == "one\t1050\n", f"counted {found!r}")


def terasort(lab: Lab) -> None:
    """The generated file takes several parts, and the sort samples it."""
    rows, ordered, report = (lab.store.url(f"tera/{name}") for name in ("rows", "sorted", "report"))
    lab.howdah("example", "teragen", "-D", "mapreduce.job.maps=1", 180_000, rows)
    lab.howdah("example", "terasort", "-D", "mapreduce.job.reduces=2", rows, ordered)
    lab.howdah("example", "teravalidate", ordered, report)
    before, after = (b"".join(lab.objects(f"tera/{name}").values()) for name in ("rows", "sorted"))
    records = sorted(before[start : start + 100] for start in range(0, len(before), 100))
    expect(len(records) == 180_000 and b"".join(records) == after, "the rows are not sorted")
    expect(b"error" not in b"".join(lab.objects("tera/report").values()), "teravalidate objects")


def failed_attempt(lab: Lab) -> None:
    script = f"""
        case $mapreduce_task_attempt_id in *_0)
            yes "$(seq -s '' 400)" | head -c {10 * MIB}
            echo bad | howdah dfs -put - "$mapreduce_task_output_dir/bad"
            exit 1
        esac
        echo good | howdah dfs -put - "$mapreduce_task_output_dir/side"
        echo "$mapreduce_map_input_file"
    """
    printed = lab.howdah("streaming", *script_job(lab, "retried", 1, script))
    expect("Failed map tasks=1" in printed, f"no attempt failed:\n{printed}")
    part = f"{lab.store.url('retried-in/0')}\t\n".encode()
    found = lab.objects("retried")
    expect(found == {"_SUCCESS": b"", "part-00000": part, "side": b"good\n"}, f"{found!r:.500}")
    lab.expect_no_leftovers()


def failed_job(lab: Lab) -> None:
    script = 'echo output; [ "$mapreduce_task_partition" = 0 ] || { sleep 2; exit 1; }'
    job = script_job(lab, "failed", 2, script, {"mapreduce.map.maxattempts": 1})
    lab.refused("Job not successful", "streaming", *job)
    expect(not lab.objects("failed"), "a failed job left objects")
    lab.expect_no_leftovers()


@contextmanager
def running(lab: Lab, arguments: list[Argument]) -> Iterator[subprocess.Popen[str]]:
    command = host.words(lab.cluster.tool("streaming", *arguments))
    with subprocess.Popen(command, env=lab.environment(), stderr=subprocess.PIPE, text=True) as job:
        try:
            yield job
        finally:
            job.kill()


@contextmanager
def held_job(lab: Lab, name: str) -> Iterator[subprocess.Popen[str]]:
    """A job with one map done, and one that waits for the file `/NAME.go`."""
    script = f"""
        [ "$mapreduce_task_partition" = 0 ] ||
            until howdah dfs -test -e /{name}.go; do sleep 1; done
        echo "$mapreduce_task_partition"
    """
    with running(lab, script_job(lab, name, 2, script)) as job:
        host.wait_until("both maps have begun", lambda: len(lab.uploads()) == 2, period=0.5)
        host.wait_until("one is done", lambda: "receipt" in lab.cluster.shell("-ls", "-R", "/tmp"))
        expect(not lab.objects(name), "output appeared before the commit")
        yield job


def kill_master(lab: Lab, name: str) -> None:
    wanted = f"\0mapreduce-container\0master\0{lab.store.url(name)}\0".encode()
    for process in reversed(lab.cluster.process_tree()):
        with suppress(OSError):
            if Path(f"/proc/{process.pid}/cmdline").read_bytes().endswith(wanted):
                return processes.kill([process.pid])
    raise host.Failure("the job has no master")


def expect_success(job: subprocess.Popen[str]) -> None:
    printed = job.communicate(timeout=300)[1]
    expect(job.returncode == 0, f"the job failed:\n{printed}")


def master_killed(lab: Lab) -> None:
    with held_job(lab, "resumed") as job:
        kill_master(lab, "resumed")
        lab.cluster.shell("-touchz", "/resumed.go")
        expect_success(job)
    found = lab.objects("resumed")
    expect(found == {"_SUCCESS": b"", "part-00000": b"0\t\n", "part-00001": b"1\t\n"}, f"{found}")
    lab.expect_no_leftovers()


def master_killed_in_commit(lab: Lab) -> None:
    script = """
        mkdir side && (cd side && touch $(seq 500))
        howdah dfs -put side "$mapreduce_task_output_dir/side"
    """
    with running(lab, script_job(lab, "torn", 1, script)) as job:
        host.wait_until("the first object appears", lambda: lab.keys("torn"))
        kill_master(lab, "torn")
        expect("_SUCCESS" not in lab.keys("torn"), "_SUCCESS came before the master was killed")
        expect_success(job)
    expected = {"_SUCCESS", "part-00000", *(f"side/{number}" for number in range(1, 501))}
    expect(set(lab.keys("torn")) == expected, "the next master did not publish the rest")
    lab.expect_no_leftovers()


def input_replaced(lab: Lab) -> None:
    """The first map reads past its split for its last line, and by then the object is another."""
    line = b"x" * 999 + b"\n"
    lab.put("replaced-in", line * 8000)
    wait = "howdah dfs -touchz /opened; until howdah dfs -test -e /replaced; do sleep 1; done"
    mapper = f'sh -c "[ $mapreduce_map_input_start != 0 ] || {{ {wait}; }}; wc -l"'
    job: list[Argument] = ["-Dmapreduce.map.maxattempts=1", "-mapper", mapper, "-numReduceTasks", 0]
    job += ["-input", lab.store.url("replaced-in"), "-output", "/replaced-out"]
    with running(lab, job) as client:
        host.wait_until("the map has begun", lambda: "/opened" in lab.cluster.shell("-ls", "/"))
        lab.put("replaced-in", line.upper() * 8000)
        lab.cluster.shell("-touchz", "/replaced")
        printed = client.communicate(timeout=300)[1]
        expect(client.returncode and "object changed" in printed, f"not noticed:\n{printed}")


def interrupted(lab: Lab) -> None:
    with held_job(lab, "interrupted") as job:
        job.send_signal(signal.SIGINT)
        job.communicate(timeout=300)
    expect(not lab.objects("interrupted"), "a killed job left objects")
    lab.expect_no_leftovers()


def output_taken(lab: Lab) -> None:
    with held_job(lab, "taken") as job:
        lab.put("taken/part-00000", b"theirs")
        lab.cluster.shell("-touchz", "/taken.go")
        printed = job.communicate(timeout=300)[1]
        expect(job.returncode and "already exists" in printed, f"the job went on:\n{printed}")
    expect(lab.objects("taken") == {"part-00000": b"theirs"}, "the job touched another's output")
    lab.expect_no_leftovers()


def refusals(lab: Lab) -> None:
    lab.put("private/text", b"word")
    job = ["example", "wordcount", lab.store.url("private"), lab.store.url("refused")]
    wrong = lab.store.environment() | {"AWS_SECRET_ACCESS_KEY": "not-the-secret"}
    printed = lab.refused("SignatureDoesNotMatch", *job, variables=wrong)
    expect("not-the-secret" not in printed, "the wrong secret was printed")
    lab.refused("fs.s3a.access.key", *job, variables={"AWS_ENDPOINT_URL": lab.store.endpoint})
    anonymous = "fs.s3a.aws.credentials.provider=AnonymousAWSCredentialsProvider"
    lab.refused("AccessDenied", *job[:2], "-D", anonymous, *job[2:])
    lab.refused("does not exist", *job[:2], lab.store.url("absent"), "/refused")
    lab.refused("NoSuchBucket", *job[:2], "s3a://absent/in", "/refused")
    lab.refused("bucket's name", *job[:2], f"s3a://id:{lab.store.secret_key}@b/in", "/refused")
    lab.refused("howdah distcp", "dfs", "-ls", lab.store.url())


def secret(lab: Lab) -> None:
    """The secret is a setting here, which a job would show its scripts."""
    job = script_job(lab, "secret", 1, "env; env >&2", lab.store.settings())
    lab.howdah("streaming", *job, "-verbose", variables={})
    seen = lab.without_secret(lab.objects("secret")["part-00000"].decode())
    expect("fs_s3a_endpoint=" in seen, "the script did not print its environment")
    with host.scratch() as copies:

        def logs_are_kept() -> bool:
            lab.cluster.shell("-get", "-f", "/system", "/tmp", copies)
            logs = (file for file in copies.glob("tmp/logs/**/*") if file.is_file())
            return any(b"fs_s3a_endpoint=" in file.read_bytes() for file in logs)

        host.wait_until("the script's log is in HDFS", logs_are_kept, period=1)
        for file in [*copies.rglob("*"), *lab.cluster.folder.glob("logs/*")]:
            found = file.is_file() and lab.store.secret_key.encode() in file.read_bytes()
            expect(not found, f"the secret is in {file}")


def backups(lab: Lab) -> None:
    url = lab.store.url
    lab.put("one/foreign", b"not a backup")
    lab.refused("--force", "backup", url("one/foreign"))
    lab.howdah("backup", url("one/latest"))
    lab.howdah("backup", url("one/latest"))
    lab.howdah("backup", "--verify", url("one/latest"))
    saved = lab.objects("one")
    expect(saved["foreign"] == b"not a backup", "another file was replaced")
    lab.put("one/torn", saved["latest"][:-1])
    lab.refused("cannot use", "backup", "--verify", url("one/torn"))
    lab.expect_no_leftovers()


def restore(shared: Lab) -> None:
    nightly, other = shared.store.url("nightly"), "20200101T000000Z-CID-other.backup"
    shared.put(f"nightly/{other}", b"another cluster's")
    with host.scratch() as folder:
        lab = Lab(Howdah(folder / "cluster", Shape(workers=1)), shared.store)
        with lab.cluster:
            for number in range(3):
                (folder / "file").write_text(f"version {number}")
                lab.cluster.shell("-put", folder / "file", f"/saved-{number}")
                lab.howdah("backup", "--keep", 2, nightly)
                # A backup is named by the second.
                time.sleep(1)
            shared.refused("another cluster", "backup", f"{nightly}/{lab.keys('nightly')[-1]}")
        kept = lab.keys("nightly")
        expect(len(kept) == 3 and other in kept, f"kept {kept}")

        shutil.rmtree(lab.cluster.folder / "namenode-0")
        lab.refused("several namespaces", "restore", "--dir", lab.cluster.folder, nightly)
        lab.s3.delete_object(Bucket=lab.store.bucket, Key=f"nightly/{other}")
        lab.howdah("restore", "--dir", lab.cluster.folder, nightly)
        with lab.cluster:
            found = lab.cluster.shell("-cat", "/saved-2")
            expect(found == "version 2", "the newest backup was not restored")


CASES = [
    wordcount,
    many_objects,
    terasort,
    failed_attempt,
    failed_job,
    master_killed,
    master_killed_in_commit,
    input_replaced,
    interrupted,
    output_taken,
    refusals,
    secret,
    backups,
    restore,
]


def main() -> int:
    with ExitStack() as stack:

        @functools.cache
        def lab() -> Lab:
            howdah.binary()
            seaweed.install()
            host.enter_private_network()
            store = stack.enter_context(seaweed.seaweed())
            cluster = Howdah(stack.enter_context(host.scratch()) / "cluster", Shape(workers=1))
            return Lab(stack.enter_context(cluster), store)

        def run(case: Callable[[Lab], None]) -> None:
            case(lab())

        cases = {case.__name__.replace("_", "-"): functools.partial(run, case) for case in CASES}
        return suite.run_cases("e2e/s3/run", __doc__, cases)


if __name__ == "__main__":
    host.main(main)
