"""From a source's pictures to its frames. It has no threads: streams, batches and plug-ins only feed it."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from objectness import _core
from objectness.errors import ObjectnessError
from objectness.media.exposure import Exposure
from objectness.media.picture import Picture
from objectness.proposing.proposer import Proposer
from objectness.proposing.tracker import Tracker
from objectness.results.depth import DepthImage
from objectness.results.frame import Frame, Header
from objectness.results.proposals import Proposals

CLOSING_STEP = 0.001


@dataclass(slots=True)
class Place:
    """Where a picture stands in its source. The fields are those of `Frame`."""

    index: int = 0
    time: float = 0.0
    epoch: int = 0
    arrival: float | None = None
    live: bool = False
    timestamp: float | None = None
    header: Header | None = None
    file: str | None = None
    log_time: int | None = None
    depth: Callable[[], DepthImage | None] | None = None
    """Gives the depth image that goes with it. It is asked for late, since that may still be on its way."""


class Screened(NamedTuple):
    picture: Picture
    shrunk: _core.Shrunk | None = None
    """Of a tracked picture, unless it has not changed."""


class Analysed(NamedTuple):
    picture: Picture
    result: tuple[Proposals, Proposals] | _core.Analysis | None


def is_tracked(temporal: bool | None, method: str, stills: bool = False) -> bool:
    return method == "ranked" and not stills if temporal is None else temporal


class Processor:
    """`stills` says that the pictures are unrelated. An unset `temporal` follows that, the method and
    `zones`."""

    def __init__(
        self,
        name: str,
        proposer: Proposer,
        temporal: bool | None = None,
        *,
        stills: bool = False,
        zones: Mapping[str, Any] | None = None,
    ) -> None:
        if zones and temporal is False:
            raise ObjectnessError("zones need the temporal stage, which is switched off")
        self._name, self._proposer = name, proposer
        self._tracker = (
            Tracker(proposer, zones) if zones or is_tracked(temporal, proposer.method, stills) else None
        )
        self._screen, self._screened_epoch = _core.Screen(proposer.engine), 0
        self._last = Place(-1)
        self._exposure, self._stills = Exposure(), stills
        self._alive = 0
        """How many objects have appeared and not left."""
        self._unfinished: Picture | None = None

    def __call__(self, picture: Picture, place: Place) -> Frame:
        return self.advance(self.analyse(self.screen(picture, place)), place)

    @property
    def has_objects(self) -> bool:
        """Whether the source's end would make any leave."""
        return self._alive > 0

    def screen(self, picture: Picture, place: Place) -> Screened:
        """The little that must be done before `analyse`, in the source's order."""
        picture = self._exposure.steady(picture, None if self._stills else place.time)
        if self._tracker is None:
            return Screened(picture)
        if place.epoch != self._screened_epoch:
            self._screened_epoch = place.epoch
            self._screen.reset()
        return Screened(picture, self._screen.admit(picture.pixels, place.time))

    def analyse(self, screened: Screened) -> Analysed:
        """Most of the work. It changes nothing, so several threads may call it, in any order."""
        picture, shrunk = screened
        if self._tracker is None:
            return Analysed(picture, self._proposer.with_objects(picture))
        return Analysed(picture, shrunk and shrunk.analyse())

    def advance(self, analysed: Analysed, place: Place) -> Frame:
        """The rest, in the source's order."""
        (picture, found), last, self._last = analysed, self._last, place
        if isinstance(found, tuple):
            frame = self._frame(picture, place, last, *found)
        else:
            tracker = self._tracker
            assert tracker is not None
            if place.epoch != last.epoch:
                tracker.reset()
            frame = self._frame(picture, place, last, tracker.advance(found, place.time), tracker.objects)
            frame.events, frame.counts, frame.zones = tracker.events, dict(tracker.counts), tracker.zones
            self._alive += sum((event.kind == "appeared") - (event.kind == "left") for event in frame.events)
            self._unfinished = picture if self._alive else None
        if place.depth is not None and (depth := place.depth()) is not None:
            frame.objects.positions = depth.locate(frame.objects, (picture.width, picture.height))
        return frame

    def end(self, last: Frame) -> None:
        """Adds the leaving of its objects to the source's last frame."""
        if self._tracker is not None:
            last.events += self._tracker.end()
            last.counts, self._alive, self._unfinished = dict(self._tracker.counts), 0, None

    def closing_frame(self) -> Frame | None:
        """For a source that has ended without warning: one more frame, empty, in which its objects leave."""
        if self._tracker is None or self._unfinished is None:
            return None
        last, nothing = self._last, self._tracker.objects[:0]
        place = Place(
            last.index + 1, last.time + CLOSING_STEP, last.epoch, live=last.live, header=last.header
        )
        frame = self._frame(
            self._unfinished, place, last, replace(nothing, moving=None, labels=None), nothing
        )
        frame.zones = self._tracker.zones
        self.end(frame)
        return frame

    def _frame(
        self, picture: Picture, place: Place, last: Place, proposals: Proposals, objects: Proposals
    ) -> Frame:
        return Frame(
            self._name,
            place.index,
            place.time,
            picture.width,
            picture.height,
            proposals,
            timestamp=place.timestamp,
            arrival=place.arrival or time.time(),
            live=place.live,
            missed=place.index - last.index - 1,
            epoch=place.epoch,
            discontinuity=place.epoch != last.epoch,
            header=place.header,
            file=place.file,
            picture=picture,
            log_time=place.log_time,
            objects=objects,
            ignored=self._proposer.ignored,
        )
