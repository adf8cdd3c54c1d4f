"""Threads that work until they are told to stop, and the record of what happened when."""

import time
import traceback
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from threading import Event, Lock, Thread

from bench.testbed.host import Failure
from bench.testbed.suite import step


class Diary:
    """Lines carry the time of day, as the daemons' logs do."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = Lock()
        self._started = time.monotonic()
        self._is_hushed = False

    def hush(self) -> None:
        """After an interruption, threads that are still at work have nothing of use to say."""
        self._is_hushed = True

    def note(self, event: str) -> None:
        if self._is_hushed:
            return
        with self._lock, self._path.open("a") as file:
            file.write(f"{datetime.now(UTC):%H:%M:%S.%f} {event}\n")

    def announce(self, event: str) -> None:
        if self._is_hushed:
            return
        self.note(event)
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        with self._lock:
            step(f"{minutes:2}:{seconds:02} {event}")


class Crew:
    """An exception ends its thread and is kept in `problems`."""

    def __init__(self, diary: Diary) -> None:
        self.stopping = Event()
        self.problems: list[str] = []
        self._diary = diary
        self._threads: list[Thread] = []

    def start(self, name: str, work: Callable[[], object]) -> None:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                reason = str(error) if isinstance(error, Failure) else traceback.format_exc()
                self.problems.append(f"{name}: {reason}")
                self._diary.announce(f"PROBLEM {name}: {reason}")

        self._threads.append(Thread(target=guarded, name=name, daemon=True))
        self._threads[-1].start()

    def repeat(self, name: str, turn: Callable[[], object], pause: float) -> None:
        def work() -> None:
            while not self.stopping.wait(pause):
                turn()

        self.start(name, work)

    def join(self) -> None:
        for thread in self._threads:
            thread.join()

    def stop(self) -> None:
        self.stopping.set()
        self.join()
