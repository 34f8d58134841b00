"""The temporal stage, for frames of your own."""

import threading

from objectness import _core
from objectness._support.checks import instance, number
from objectness.media.exposure import Exposure
from objectness.media.picture import Image, Picture
from objectness.proposing.proposer import Proposer
from objectness.results.proposals import Proposals

ASSUMED_RATE = 30
"""Frames a second, where frames come without times."""


class Tracker:
    """Steady boxes with ids, ages and velocities for the frames of one video, given in order.

    It starts afresh by itself at a cut or a change of size, and never reuses an id.
    """

    def __init__(self, proposer: Proposer | None = None) -> None:
        self.proposer = Proposer() if proposer is None else instance("proposer", proposer, Proposer)
        self._core = _core.Tracker(self.proposer.engine)
        self._turn = threading.Lock()
        self._time = 0.0
        self._exposure = Exposure()

    def __call__(self, image: Image, time: float | None = None, channel_order: str = "rgb") -> Proposals:
        """The next frame's boxes. `time` is in seconds, and must increase."""
        picture = Picture.of(image, channel_order)
        with self._turn:
            picture = self._exposure.steady(picture, self._time_of_next(time))
        return self.advance(self.analyse(picture), time)

    def analyse(self, image: Image, channel_order: str = "rgb") -> _core.Analysis:
        """Most of a frame's work. It changes nothing, so threads may analyse several frames at once."""
        return self.proposer.engine.analyse(Picture.of(image, channel_order).pixels)

    def advance(self, analysis: _core.Analysis, time: float | None = None) -> Proposals:
        """The rest of a frame's work, in the frames' order."""
        instance("analysis", analysis, _core.Analysis)
        with self._turn:
            time = self._time_of_next(time)
            found = Proposals(*self._core.advance(analysis, time))
            self._time = time
        return found

    def reset(self) -> None:
        """Forgets all boxes, as after a seek or a reconnection. Time may then begin again."""
        with self._turn:
            self._core.reset()

    def _time_of_next(self, given: float | None) -> float:
        return self._time + 1 / ASSUMED_RATE if given is None else number("time", given)
