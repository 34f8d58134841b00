"""The cores that a pipeline's sources share."""

import contextlib
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from objectness._support.checks import thread_count
from objectness._support.threads import fulfil, in_background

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
        self._jobs = queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]()
        self._started, self._closed = 0, False
        self._free = self.count
        self._line: deque[threading.Event] = deque()
        self._lock = threading.Lock()

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future = Future[T]()
        with self._lock:
            if self._closed:
                future.cancel()
            elif self._started < self.count:
                self._started += 1
                in_background(self._work)
            self._jobs.put((future, job))
        return future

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
        with self._lock:
            self._closed = True
            for _ in range(self._started):
                self._jobs.put(None)

    def _work(self) -> None:
        while (entry := self._jobs.get()) is not None:
            if self._closed:
                entry[0].cancel()
            fulfil(*entry)
            # It holds a frame's pixels.
            del entry
