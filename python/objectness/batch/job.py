"""A batch from start to end: what is left to do, where it runs, and what came of it."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from objectness._support.checks import StrPath, check_flags, instance, named_values, path_text
from objectness._support.files import writing
from objectness._support.logs import log
from objectness.batch.fingerprint import Fingerprint
from objectness.batch.inputs import Input, find_inputs
from objectness.batch.local import run_locally
from objectness.batch.parts import Done, Folder
from objectness.batch.task import Outcome, Recipe, Task
from objectness.pipeline.workers import worker_count
from objectness.proposing.proposer import Proposer

# Images are grouped into about this many parts: enough to keep a cluster busy, and not a file for each.
IMAGE_PARTS = 256
FEWEST_IMAGES_A_PART, MOST_IMAGES_A_PART = 32, 1024

Runner = Callable[[Recipe, Sequence[Task]], Generator[Outcome | None, None, None]]


@dataclass
class Progress:
    files: int
    """All that were found, good or bad."""
    resumed: int
    """Those that an earlier run did."""
    faults: list[str] = field(default_factory=list)
    """One for each bad file."""
    written: int = 0
    frames: int = 0
    share_done: float = 0
    """Of this run's work, judged by the files' sizes."""
    damaged: dict[str, str] = field(default_factory=dict)
    """By file, what is wrong with those that were read in part, in this run or an earlier one."""


def run_batch(
    locations: StrPath | Iterable[StrPath],
    output: StrPath,
    proposer_options: Mapping[str, Any] | None = None,
    *,
    temporal: bool | None = None,
    ray_address: str | None = None,
    overwrite: bool = False,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Progress:
    """Does the files that the folder `output` does not hold yet. Bad files are logged and left out."""
    check_flags(temporal=temporal, overwrite=overwrite)
    several = locations if isinstance(locations, Iterable) and not isinstance(locations, str) else [locations]
    names, output = [path_text("an input", location) for location in several], path_text("output", output)
    proposer_options = named_values("proposer_options", {} if proposer_options is None else proposer_options)
    running: dict[int, Outcome] = {}
    proposer = Proposer(**{**proposer_options, "threads": 1})
    cores = worker_count(proposer_options.get("threads")) if ray_address is None else 1
    runner: Runner = functools.partial(run_locally, cores=cores, running=running)
    with contextlib.ExitStack() as resources:
        if ray_address is not None:
            from objectness.batch import cluster

            resources.enter_context(cluster.connected(instance("ray_address", ray_address, str)))
            runner = cluster.run_on_ray
        inputs, faults = find_inputs(names)
        resources.enter_context(writing(output))
        folder = resources.enter_context(contextlib.closing(Folder(Path(output))))
        fingerprint = Fingerprint.of(proposer, proposer_options, temporal)
        if overwrite:
            folder.clear()
        done = folder.resume(fingerprint, inputs)
        left = _left_to_do(inputs, done)
        tasks = _tasks(left, folder.next_number(), cores)
        recipe = Recipe(proposer, temporal, fingerprint, folder.path)
        progress = Progress(len(inputs) + len(faults), resumed=len(inputs) - len(left), faults=faults)
        progress.damaged = {each.file: each.damage for each in done if each.damage}
        for fault in faults:
            log.error("%s", fault)
        total = sum(task.size for task in tasks) or 1
        with contextlib.closing(runner(recipe, tasks)) as outcomes:
            for outcome in outcomes:
                if outcome is not None:
                    _keep(outcome, folder, progress)
                    progress.share_done += outcome.task.size / total
                partly = list(running.values())
                frames = progress.frames + sum(each.frames for each in partly)
                share = progress.share_done + sum(each.share_done * each.task.size for each in partly) / total
                on_progress(replace(progress, frames=frames, share_done=share))
    return progress


def _keep(outcome: Outcome, folder: Folder, progress: Progress) -> None:
    if outcome.draft is not None:
        folder.commit(outcome.draft, outcome.task.number)
    for file, damage in outcome.damaged.items():
        log.warning("%s: %s", file, damage)
    progress.damaged |= outcome.damaged
    for fault in outcome.faults:
        log.error("%s", fault)
    progress.faults += outcome.faults
    progress.written += len(outcome.task.inputs) - len(outcome.faults)
    progress.frames += outcome.frames


def _left_to_do(inputs: Sequence[Input], done: Sequence[Done]) -> list[Input]:
    """Where another file has a source's name already, the whole path stands in."""
    files, names = {each.file for each in done}, {each.source for each in done}
    left = []
    for given in inputs:
        if given.file not in files:
            left.append(given._replace(source=given.file) if given.source in names else given)
            names.add(left[-1].source)
    return left


def _tasks(inputs: Sequence[Input], first_number: int, cores: int) -> list[Task]:
    """Numbered in the files' order, and sorted so that no long video is left to start last.

    One that is a large share of all the work gets that share of the cores.
    """
    images = [each for each in inputs if each.is_image]
    step = min(max(len(images) // IMAGE_PARTS, FEWEST_IMAGES_A_PART), MOST_IMAGES_A_PART)
    groups = [[each] for each in inputs if not each.is_image]
    groups += [images[start : start + step] for start in range(0, len(images), step)]
    tasks = sorted(map(Task, itertools.count(first_number), groups), key=lambda task: -task.size)
    total = sum(task.size for task in tasks) or 1
    return [replace(task, cores=max(1, round(cores * task.size / total))) for task in tasks]
