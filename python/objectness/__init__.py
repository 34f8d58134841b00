"""Class-agnostic object proposals for live video, on a CPU."""

import importlib
from typing import TYPE_CHECKING

from objectness._core import __version__, simd_level
from objectness.errors import ObjectnessError
from objectness.proposing.proposer import Proposer
from objectness.proposing.tracker import Tracker
from objectness.results.positions import Positions
from objectness.results.proposals import Proposals
from objectness.segmentation.edges import detect_edges, segment
from objectness.segmentation.hierarchy import Hierarchy
from objectness.segmentation.superpixels import superpixels

# Imported on first use, so that proposing on arrays does not pay for the bus and the pipeline.
_LATE = {
    "AsyncSubscriber": "objectness.bus.subscriber",
    "Event": "objectness.results.events",
    "Frame": "objectness.results.frame",
    "Publisher": "objectness.bus.publisher",
    "Subscriber": "objectness.bus.subscriber",
    "crops": "objectness.interop",
    "locate": "objectness.results.depth",
    "stream": "objectness.pipeline.single",
    "to_supervision": "objectness.interop",
}

if TYPE_CHECKING:
    from objectness.bus.publisher import Publisher
    from objectness.bus.subscriber import AsyncSubscriber, Subscriber
    from objectness.interop import crops, to_supervision
    from objectness.pipeline.single import stream
    from objectness.results.depth import locate
    from objectness.results.events import Event
    from objectness.results.frame import Frame
else:

    def __getattr__(name: str) -> object:
        if name not in _LATE:
            raise AttributeError(f"module 'objectness' has no attribute {name!r}")
        return getattr(importlib.import_module(_LATE[name]), name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "AsyncSubscriber",
    "Event",
    "Frame",
    "Hierarchy",
    "ObjectnessError",
    "Positions",
    "Proposals",
    "Proposer",
    "Publisher",
    "Subscriber",
    "Tracker",
    "__version__",
    "crops",
    "detect_edges",
    "locate",
    "segment",
    "simd_level",
    "stream",
    "superpixels",
    "to_supervision",
]
