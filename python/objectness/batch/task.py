"""The work on one part, which is the same in this process and on Ray."""

import contextlib
import copy
import math
from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace
from pathlib import Path

from objectness.batch.fingerprint import Fingerprint
from objectness.batch.inputs import Input
from objectness.batch.parts import Done, Draft, Manifest
from objectness.errors import ObjectnessError
from objectness.pipeline.feed import Feed
from objectness.pipeline.workers import Workers
from objectness.proposing.processor import Place, Processor
from objectness.proposing.proposer import Proposer
from objectness.results.frame import Frame
from objectness.sources import SourceOptions, open_source, read_picture


@dataclass(frozen=True)
class Recipe:
    """What all tasks share."""

    proposer: Proposer
    temporal: bool | None
    fingerprint: Fingerprint
    folder: Path


@dataclass(frozen=True)
class Task:
    """One whole video, since the temporal stage needs its frames in order, or several images."""

    number: int
    inputs: list[Input]
    cores: int = 1

    @property
    def size(self) -> int:
        return sum(each.size for each in self.inputs)


@dataclass
class Outcome:
    task: Task
    draft: Path | None = None
    frames: int = 0
    share_done: float = 0
    faults: list[str] = field(default_factory=list)
    """One for each file that has no rows."""
    damaged: dict[str, str] = field(default_factory=dict)


def run_task(
    recipe: Recipe, task: Task, on_frame: Callable[[Outcome], None] = lambda outcome: None
) -> Outcome:
    """Writes a draft, unless every file is bad. Running it twice does no harm: only one draft is kept."""
    outcome, done = Outcome(task), []
    # Scratch memory that stays in one core's cache makes the work a seventh faster.
    recipe = replace(recipe, proposer=copy.copy(recipe.proposer))
    with contextlib.closing(Draft(recipe.folder)) as draft:
        for given in task.inputs:
            frames = (_image if given.is_image else _video)(recipe, given, outcome)
            try:
                with contextlib.closing(frames):
                    for frame in frames:
                        frame.file = given.file
                        draft.write(frame)
                        outcome.frames += 1
                        on_frame(outcome)
                done.append(Done.of(given, outcome.damaged.get(given.file)))
            except ObjectnessError as error:
                outcome.faults.append(
                    str(error) if given.path.name in str(error) else f"{given.file}: {error}"
                )
        if done:
            draft.finish(Manifest.of(recipe.fingerprint, done))
            outcome.draft = draft.path
    if not done:
        draft.path.unlink()
        outcome.frames = 0
    return outcome


def _image(recipe: Recipe, given: Input, outcome: Outcome) -> Generator[Frame, None, None]:
    picture = read_picture(given.path)
    outcome.share_done += 1 / len(outcome.task.inputs)
    yield Processor(given.source, recipe.proposer, stills=True)(picture, Place())


def _video(recipe: Recipe, given: Input, outcome: Outcome) -> Generator[Frame, None, None]:
    cores, options = outcome.task.cores, SourceOptions(temporal=recipe.temporal)
    source = open_source(given.path, options)
    source.decoder_threads = cores
    feed = Feed(source, given.source, options, lambda live: recipe.proposer)
    with (
        contextlib.closing(Workers(cores)) as workers,
        contextlib.closing(feed.frames_here() if cores == 1 else feed.frames(workers)) as frames,
    ):
        for frame in frames:
            outcome.share_done = min(1, frame.index / (source.length or math.inf))
            yield frame
    if feed.damage:
        outcome.damaged[given.file] = feed.damage
