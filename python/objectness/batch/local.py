"""Tasks on this process's threads. Decoding and proposing release the GIL."""

import contextlib
import queue
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor

from objectness.batch.task import Outcome, Recipe, Task, run_task

TICK_SECONDS = 0.2


def run_locally(
    recipe: Recipe, tasks: Sequence[Task], cores: int, running: dict[int, Outcome]
) -> Generator[Outcome | None, None, None]:
    """Yields each outcome, and None while waiting. `running` is kept up to date with unfinished ones."""
    stop, finished = threading.Event(), queue.SimpleQueue[Future[Outcome]]()

    def on_frame(outcome: Outcome) -> None:
        if stop.is_set():
            raise CancelledError
        running[outcome.task.number] = outcome

    lanes = ThreadPoolExecutor(cores, "objectness-batch")
    try:
        for task in tasks:
            lanes.submit(run_task, recipe, task, on_frame).add_done_callback(finished.put)
        left = len(tasks)
        while left:
            outcome = None
            with contextlib.suppress(queue.Empty):
                outcome = finished.get(timeout=TICK_SECONDS).result()
                running.pop(outcome.task.number, None)
                left -= 1
            yield outcome
    finally:
        stop.set()
        lanes.shutdown(cancel_futures=True)
