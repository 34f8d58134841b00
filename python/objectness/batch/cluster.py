"""Tasks on a Ray cluster, whose nodes see the same files and have objectness installed."""

import contextlib
import itertools
import logging
import signal
import socket
import threading
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

from objectness._support.redaction import redact
from objectness.batch.task import Outcome, Recipe, Task, run_task
from objectness.errors import ObjectnessError, require_extra

require_extra("ray", "ray")

import ray  # noqa: E402
from ray.exceptions import RayError, RayTaskError  # noqa: E402

RETRIES = 3
MOST_SUBMITTED = 10_000
TICK_SECONDS = 0.2
CONNECT_SECONDS = 5


def run_on_ray(recipe: Recipe, tasks: Sequence[Task]) -> Generator[Outcome | None, None, None]:
    """Yields each outcome, and None while waiting. A task is run again if its worker or node dies."""
    # Allowed any retries of its own, Ray would try for ever a task that it has killed for its memory.
    remote = ray.remote(num_cpus=1, max_retries=0)(_run_on_worker)
    shared: Any = ray.put(recipe)
    waiting, submitted = iter(tasks), dict[Any, Task]()
    deaths = Counter[int]()
    while True:
        for task in itertools.islice(waiting, MOST_SUBMITTED - len(submitted)):
            submitted[remote.remote(shared, task)] = task
        if not submitted:
            return
        ready, _ = ray.wait(list(submitted), num_returns=min(len(submitted), 100), timeout=TICK_SECONDS)
        yield None
        for reference in ready:
            task = submitted.pop(reference)
            try:
                yield _outcome(reference, recipe)
            except RayError as error:
                deaths[task.number] += 1
                if deaths[task.number] <= RETRIES:
                    submitted[remote.remote(shared, task)] = task
                else:
                    why = f"Ray gave up after {1 + RETRIES} tries ({type(error).__name__})"
                    yield Outcome(task, faults=[f"{each.file}: {why}" for each in task.inputs])


def _run_on_worker(recipe: Recipe, task: Task) -> Outcome:
    if not recipe.folder.is_dir():
        raise ObjectnessError(f"{socket.gethostname()} has no {recipe.folder}: every node must share it")
    return run_task(recipe, task)


def _outcome(reference: Any, recipe: Recipe) -> Outcome:
    try:
        outcome: Outcome = ray.get(reference)
    except RayTaskError as error:
        if isinstance(error.cause, OSError | ObjectnessError):
            raise error.cause from None
        why = str(error).strip().splitlines()[-1]
        raise ObjectnessError(f"a node failed; is the same objectness[ray] on each? {why}") from None
    if outcome.draft and not outcome.draft.exists():
        raise ObjectnessError(f"a node wrote to a {recipe.folder} of its own: every node must share it")
    return outcome


@contextlib.contextmanager
def connected(address: str) -> Iterator[None]:
    """Joins the cluster, unless the program has joined one already."""
    if ray.is_initialized():
        yield
        return
    if address != "auto":
        _check_reachable(address)
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise ObjectnessError(
            f"cannot join Ray at {redact(address)}: {' '.join(str(error).split())}"
        ) from None
    try:
        # Ray puts its own handler there.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)
        yield
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray would keep trying for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
    except ValueError:
        raise ObjectnessError(
            f"--ray takes a running cluster's HOST:PORT or auto, not {redact(address)}"
        ) from None
    except OSError as error:
        raise ObjectnessError(
            f"no Ray cluster answers at {redact(address)}: {error.strerror or error}"
        ) from None
