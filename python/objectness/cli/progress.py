"""Progress on standard error: a bar on a terminal, and now and then a line in a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from objectness._support.logs import log

T = TypeVar("T")
Show = Callable[[float, str], None]
"""Takes how much is done, and a description."""

LOG_SECONDS = 10


def progress(total: float) -> contextlib.AbstractContextManager[Show]:
    return _bar(total) if sys.stderr.isatty() else contextlib.nullcontext(_lines(total))


def track(items: Sequence[T], description: str) -> Iterator[T]:
    with progress(len(items)) as show:
        for done, item in enumerate(items):
            show(done, description)
            yield item


@contextlib.contextmanager
def frame_progress(total: int | None, *, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number of frames done. A camera runs for months, so it logs none."""
    if not (shown and sys.stderr.isatty()):
        yield lambda done: None
        return
    started = time.monotonic()

    def count(done: int) -> None:
        nonlocal started
        now = time.monotonic()
        started = started if done else now
        show(done, f"{done:,} frames, {done / max(now - started, 1e-3):.0f} a second")

    with _bar(total) as show:
        yield count


@contextlib.contextmanager
def _bar(total: float | None) -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    columns = (BarColumn(), TaskProgressColumn(), "{task.description}", TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, description: bar.update(task, completed=done, description=description)


def _lines(total: float) -> Show:
    due = time.monotonic() + LOG_SECONDS

    def show(done: float, description: str) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + LOG_SECONDS
            log.info("%.0f%%: %s", 100 * done / total, description)

    return show
