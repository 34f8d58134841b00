"""The step that names objects."""

import os
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from objectness._support.checks import StrPath, number, whole_number
from objectness._support.threads import in_background
from objectness.errors import ObjectnessError
from objectness.interop import MAX_CROP_SIDE, crops
from objectness.results.frame import Frame
from objectness.steps.class_names import read_class_names
from objectness.steps.onnx_model import OnnxModel

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
MARGIN = 0.1
# An object is looked at again after so many seconds, then after this many times as long, and so on.
SECOND_LOOK, BACK_OFF = 4.0, 4.0
# And whenever its box has grown by this factor since the best look, as when it has come into view or nearer.
GROWTH = 3.0
FILE_DELAY = 0.1
"""The seconds of a file after which labels are waited for, so that they come in the same frame in every
run."""
MOST_AT_ONCE = 16

Probabilities = NDArray[np.float32]


@dataclass(slots=True)
class _Looks:
    due: float = 0
    """The age at which to look again."""
    area: float = 0
    votes: Probabilities | float = 0
    weight: float = 0


class Classifier:
    """Labels objects with an ONNX image classifier, on another thread: once they are confirmed, and seldom
    after.

    One instance serves one source.

    Args:
        model: the ONNX file.
        classes: the names, or a file of them. Without them, a label is its class's number.
        min_probability: an object whose best class is less likely has no label.
        size: the side of its pictures, if the model leaves that open.
        mean, std: of red, green and blue from 0 to 1, as in its training. Bytes are passed as they are.
    """

    def __init__(
        self,
        model: StrPath,
        classes: StrPath | Sequence[str] | None = None,
        *,
        min_probability: float = 0,
        size: int | None = None,
        mean: Sequence[float] = IMAGENET_MEAN,
        std: Sequence[float] = IMAGENET_STD,
    ) -> None:
        self._least = number("min_probability", min_probability, 0, 1)
        if np.shape(mean) != (3,) or np.shape(std) != (3,) or not all(std):
            raise ObjectnessError("mean and std are three numbers each, and std is not 0")
        self._model = OnnxModel(
            model, None if size is None else whole_number("size", size, MAX_CROP_SIDE), mean, std
        )
        count = self._model.class_count
        given = read_class_names(classes) if isinstance(classes, str | os.PathLike) else classes
        self._names = [str(name) for name in (range(count) if given is None else given)]
        if len(self._names) != count:
            raise ObjectnessError(
                f"{os.fspath(model)} has {count} classes, but there are {len(self._names)} names"
            )
        self.calls = 0
        """How many crops have been classified."""
        self._looks: dict[int, _Looks] = {}
        self._pending: tuple[float, list[_Looks], Future[list[Probabilities]]] | None = None

    def __call__(self, frame: Frame) -> None:
        objects = frame.objects
        if objects.ids is None or objects.ages is None:
            objects.labels = [self._label(each) for each in self._classify(frame, objects.xyxy)]
            return
        self._collect(frame)
        ids, areas = objects.ids.tolist(), objects.xywh[:, 2:].prod(1).tolist()
        looks = [self._looks.setdefault(each, _Looks()) for each in ids]
        ages = objects.ages.tolist()
        due = [at for at, each in enumerate(looks) if ages[at] >= each.due or areas[at] > GROWTH * each.area]
        if due and not self._pending:
            for at in (due := due[:MOST_AT_ONCE]):
                looks[at].due, looks[at].area = max(SECOND_LOOK, BACK_OFF * ages[at]), areas[at]
            work = in_background(self._classify, frame, objects.xyxy[due])
            self._pending = frame.time, [looks[at] for at in due], work
        objects.labels = [self._label(each.votes / each.weight) if each.weight else None for each in looks]
        for event in frame.events:
            if event.kind == "left":
                self._looks.pop(event.id, None)

    def _collect(self, frame: Frame) -> None:
        if self._pending is None:
            return
        asked, looks, work = self._pending
        if work.done() if frame.live else not 0 <= frame.time - asked < FILE_DELAY:
            self._pending = None
            for each, probabilities in zip(looks, work.result(), strict=True):
                # A larger view shows more.
                each.votes, each.weight = each.votes + each.area * probabilities, each.weight + each.area

    def _classify(self, frame: Frame, xyxy: NDArray[np.float32]) -> list[Probabilities]:
        self.calls += len(xyxy)
        if not len(xyxy):
            return []
        pixels, size = frame.to_ndarray(), self._model.size
        return [self._model(crops(pixels, [box], size, margin=MARGIN, keep_aspect=True)[0]) for box in xyxy]

    def _label(self, probabilities: Probabilities | float) -> str | None:
        return self._names[int(np.argmax(probabilities))] if np.max(probabilities) >= self._least else None
