"""Java's MapReduce on nodes that confine it and encrypt its shuffle."""

from bench.testbed import host
from bench.testbed.suite import step
from e2e.jobs import mapreduce
from e2e.jobs.lab import INPUT, Lab, expect_counts, word_counts


def java_shuffle_over_tls() -> None:
    """The port then refuses plain text, so reducers that finish have used TLS."""
    with host.scratch() as scratch:
        lab = Lab(scratch)
        lab.options += ["-Dhowdah.security.encryption=true"]
        with lab:
            lab.run(mapreduce.example(lab, "wordcount", INPUT, "wordcount"))
            expect_counts(lab.output("wordcount"), word_counts())
            step("a job with no setting for TLS counted every word")


CASES = [java_shuffle_over_tls]
