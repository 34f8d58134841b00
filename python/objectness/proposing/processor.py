"""From a source's pictures to its frames. It has no threads: streams, batches and plug-ins only feed it."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from objectness import _core
from objectness.media.exposure import Exposure
from objectness.media.picture import Picture
from objectness.proposing.proposer import Proposer
from objectness.proposing.tracker import Tracker
from objectness.results.frame import Frame, Header
from objectness.results.proposals import Proposals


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


class Analysed(NamedTuple):
    picture: Picture
    result: Proposals | _core.Analysis


def is_tracked(temporal: bool | None, method: str, stills: bool = False) -> bool:
    return method == "ranked" and not stills if temporal is None else temporal


class Processor:
    """`stills` says that the pictures are unrelated. An unset `temporal` follows that and the method."""

    def __init__(
        self, name: str, proposer: Proposer, temporal: bool | None = None, *, stills: bool = False
    ) -> None:
        self._name, self._proposer = name, proposer
        self._tracker = Tracker(proposer) if is_tracked(temporal, proposer.method, stills) else None
        self._last = Place(-1)
        self._exposure, self._stills = Exposure(), stills

    def __call__(self, picture: Picture, place: Place) -> Frame:
        return self.advance(self.analyse(self.screen(picture, place)), place)

    def screen(self, picture: Picture, place: Place) -> Picture:
        """The little that must be done before `analyse`, in the source's order."""
        return self._exposure.steady(picture, None if self._stills else place.time)

    def analyse(self, picture: Picture) -> Analysed:
        """Most of the work. It changes nothing, so several threads may call it, in any order."""
        return Analysed(picture, self._tracker.analyse(picture) if self._tracker else self._proposer(picture))

    def advance(self, analysed: Analysed, place: Place) -> Frame:
        """The rest, in the source's order."""
        (picture, found), last, self._last = analysed, self._last, place
        discontinuity = place.epoch != last.epoch
        if not isinstance(found, Proposals):
            assert self._tracker is not None
            if discontinuity:
                self._tracker.reset()
            found = self._tracker.advance(found, place.time)
        return Frame(
            self._name,
            place.index,
            place.time,
            picture.width,
            picture.height,
            found,
            timestamp=place.timestamp,
            arrival=place.arrival or time.time(),
            live=place.live,
            missed=place.index - last.index - 1,
            epoch=place.epoch,
            discontinuity=discontinuity,
            header=place.header,
            file=place.file,
            picture=picture,
            log_time=place.log_time,
        )
