"""The temporal stage, for frames of your own."""

import threading
from collections.abc import Mapping, Sequence

from objectness import _core
from objectness._support.checks import instance, number
from objectness.media.exposure import Exposure
from objectness.media.picture import Image, Picture
from objectness.proposing.proposer import Proposer
from objectness.results.events import Event
from objectness.results.proposals import Proposals
from objectness.results.zones import checked_zones

ASSUMED_RATE = 30
"""Frames a second, where frames come without times."""


class Tracker:
    """Steady boxes with ids, ages and velocities for the frames of one video, given in order.

    After each frame, `objects`, `events` and `counts` are those of a `Frame`. It starts afresh by itself at a
    cut or a change of size, and never reuses an id.
    """

    def __init__(
        self, proposer: Proposer | None = None, zones: Mapping[str, Sequence[Sequence[float]]] | None = None
    ) -> None:
        self.proposer = Proposer() if proposer is None else instance("proposer", proposer, Proposer)
        self.zones = checked_zones(zones)
        self._core = _core.Tracker(self.proposer.engine, list(self.zones.items()))
        self._names = list(self.zones)
        self.objects = Proposals.none()
        self.events: list[Event] = []
        self.counts = {name: 0 for name, points in self.zones.items() if len(points) > 2}
        self._turn = threading.Lock()
        self._time = 0.0
        self._exposure = Exposure()

    def __call__(self, image: Image, time: float | None = None, channel_order: str = "rgb") -> Proposals:
        """The next frame's proposals. `time` is in seconds, and must increase."""
        picture = Picture.of(image, channel_order)
        with self._turn:
            time = self._time_of_next(time)
            return self._take(self._core.track(self._exposure.steady(picture, time).pixels, time), time)

    def analyse(self, image: Image, channel_order: str = "rgb") -> _core.Analysis:
        """Most of a frame's work. It changes nothing, so threads may analyse several frames at once."""
        return self.proposer.engine.analyse(Picture.of(image, channel_order).pixels)

    def advance(self, analysis: _core.Analysis | None, time: float | None = None) -> Proposals:
        """The rest of a frame's work, in the frames' order. None stands for the last picture again."""
        if analysis is not None:
            instance("analysis", analysis, _core.Analysis)
        with self._turn:
            time = self._time_of_next(time)
            return self._take(self._core.advance(analysis, time), time)

    def reset(self) -> None:
        """Forgets all boxes, as after a seek. Their objects leave with the next frame; time may begin
        again."""
        with self._turn:
            self._core.reset()

    def end(self) -> list[Event]:
        """Like `reset`, for the end of the video. Returns the events in which its objects leave."""
        with self._turn:
            self.counts = dict.fromkeys(self.counts, 0)
            return self._events(self._core.end())

    def _time_of_next(self, given: float | None) -> float:
        return self._time + 1 / ASSUMED_RATE if given is None else number("time", given)

    def _take(self, outcome: "_core._Outcome", time: float) -> Proposals:
        proposals, objects, moving, events, counts = outcome
        self._time = time
        self.objects = Proposals(*objects, moving, [None] * len(moving))
        self.events = self._events(events)
        self.counts = {
            name: count for name, count in zip(self._names, counts, strict=True) if name in self.counts
        }
        return Proposals(*proposals)

    def _events(self, happenings: "list[_core._Happening]") -> list[Event]:
        return [
            Event(
                kind,
                id_,
                self._time,
                (x1, y1, x2, y2),
                None if zone is None else self._names[zone],
                direction,
            )
            for kind, id_, (x1, y1, x2, y2), zone, direction in happenings
        ]
