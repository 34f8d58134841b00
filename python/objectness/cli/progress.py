"""A progress bar, where there is a terminal to show it."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def frame_progress(total: int | None, *, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number of frames done so far."""
    if not (shown and sys.stderr.isatty()):
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        "frames, {task.fields[fps]:.0f} a second",
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task, started = bar.add_task("", total=total, fps=0), time.monotonic()

        def show(done: int) -> None:
            nonlocal started
            now = time.monotonic()
            started = started if done else now
            bar.update(task, completed=done, fps=done / max(now - started, 1e-3))

        yield show
