"""The cores that a pipeline's sources share."""

import contextlib
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from objectness._support.checks import thread_count

T = TypeVar("T")

# Each worker holds frames in memory, and no decoder keeps more than this many busy.
MOST_BY_DEFAULT = 16


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_count(threads: int | None) -> int:
    return thread_count(threads) or min(usable_cores(), MOST_BY_DEFAULT)


class Workers:
    """Files spread their frames over a pool. Live sources each work on their own thread, taking turns."""

    def __init__(self, threads: int | None = None) -> None:
        self.count = worker_count(threads)
        self._pool = ThreadPoolExecutor(self.count, "objectness-worker")
        self._free = self.count
        self._line: deque[threading.Event] = deque()
        self._lock = threading.Lock()

    def submit(self, job: Callable[[], T]) -> Future[T]:
        return self._pool.submit(job)

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """First come, first served: a semaphore would let a busy camera keep its core."""
        with self._lock:
            called = None if self._free else threading.Event()
            if called:
                self._line.append(called)
            else:
                self._free -= 1
        if called:
            called.wait()
        try:
            yield
        finally:
            with self._lock:
                if self._line:
                    self._line.popleft().set()
                else:
                    self._free += 1

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
