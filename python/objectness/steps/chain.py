"""One source's steps, run in order on each of its frames."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from objectness._support.logs import Throttle
from objectness.errors import CONTROL, ObjectnessError
from objectness.results.attached import plain_data
from objectness.results.frame import Frame
from objectness.results.health import Consumer
from objectness.results.proposals import Proposals

Step: TypeAlias = Callable[[Frame], object]
"""It changes the frame in place. What it returns is not used."""

MAX_LABEL_LENGTH = 256


class Chain:
    """An object keeps its label from frame to frame, and its events carry it.

    A step's error is raised, unless the chain `spares_cameras`: a live frame then goes on without that step's
    work.
    """

    def __init__(self, steps: Sequence[Step], *, spares_cameras: bool) -> None:
        self._steps, self._spares_cameras = steps, spares_cameras
        self._labels: dict[int, str | None] = {}
        self._errors: dict[int, str | None] = dict.fromkeys(range(len(steps)))
        self._failures = [0] * len(steps)
        self._warnings = Throttle(60)

    def __call__(self, frame: Frame) -> None:
        if not self._steps:
            return
        if frame.objects.ids is not None:
            frame.objects.labels = [self._labels.get(each) for each in frame.objects.ids.tolist()]
        self._label_events(frame)
        for place, step in enumerate(self._steps):
            self._errors[place] = self._run(step, frame)
            self._failures[place] += self._errors[place] is not None
        if frame.objects.ids is not None:
            self._labels |= zip(frame.objects.ids.tolist(), frame.objects.labels or (), strict=True)
        self.finish(frame)

    def finish(self, frame: Frame) -> None:
        """Labels its events, and forgets the objects that have left."""
        self._label_events(frame)
        for event in frame.events:
            if event.kind == "left":
                self._labels.pop(event.id, None)

    def health(self) -> list[Consumer]:
        return [
            Consumer(f"step {_name_of(step)}", "failed" if error else "running", failures, error)
            for step, error, failures in zip(self._steps, self._errors.values(), self._failures, strict=True)
        ]

    def _run(self, step: Step, frame: Frame) -> str | None:
        objects, labels, data = frame.objects, list(frame.objects.labels or ()), dict(frame.data)
        try:
            step(frame)
            _check(frame)
        except Exception as error:
            why = error if isinstance(error, ObjectnessError) else f"{type(error).__name__}: {error}"
            failure = ObjectnessError(
                f"the step {_name_of(step)} failed on frame {frame.index} of {frame.source}: {why}"
            )
            if not (frame.live and self._spares_cameras):
                raise failure from error
            frame.objects, objects.labels, frame.data = objects, labels, data
            self._warnings.warn(f"{failure}; frames go on without it")
            return str(failure)
        return None

    def _label_events(self, frame: Frame) -> None:
        frame.events = [replace(event, label=self._labels.get(event.id)) for event in frame.events]


def _check(frame: Frame) -> None:
    if not (isinstance(frame.objects, Proposals) and isinstance(frame.proposals, Proposals)):
        raise ObjectnessError("frame.objects and frame.proposals must stay Proposals")
    given = [None] * len(frame.objects) if frame.objects.labels is None else frame.objects.labels
    if isinstance(given, str) or len(given) != len(frame.objects):
        raise ObjectnessError(f"labels must be a list with one for each of the {len(frame.objects)} objects")
    for label in given:
        if not (
            label is None
            or (isinstance(label, str) and len(label) <= MAX_LABEL_LENGTH and not CONTROL.search(label))
        ):
            raise ObjectnessError(
                f"a label is None or one line of up to {MAX_LABEL_LENGTH} characters, not {label!r:.60}"
            )
    frame.objects.labels = [None if label is None else str(label) for label in given]
    if frame.data != {}:
        plain_data(frame.data)


def _name_of(step: Step) -> str:
    step = step.func if isinstance(step, functools.partial) else step
    return getattr(step, "__name__", type(step).__name__)
