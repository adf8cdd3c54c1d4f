"""Counts words with mrjob."""

from collections.abc import Iterable, Iterator

from mrjob.job import MRJob


class Words(MRJob):  # type: ignore[misc]
    seen = 0

    def mapper(self, _: None, line: str) -> Iterator[tuple[str, int]]:
        for word in line.split():
            self.seen += 1
            yield word, 1

    def mapper_final(self) -> None:
        self.increment_counter("words", "seen", self.seen)

    def reducer(self, word: str, counts: Iterable[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)


if __name__ == "__main__":
    Words.run()
