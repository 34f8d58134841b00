"""The ROS 2 topics of one source, which recordings and live nodes share."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator

import msgspec

from objectness.results.attached import plain_data
from objectness.results.frame import Frame, Header
from objectness.sinks import ros_messages
from objectness.sinks.jsonl import event_record

Entry = tuple[str, str, Callable[[], bytes]]
"""The last part of a topic, its type, and what makes the message."""


def occasional(frame: Frame, header: Header) -> Iterator[Entry]:
    """The messages that only some frames have."""
    if frame.objects.positions is not None:
        yield (
            "detections_3d",
            ros_messages.DETECTIONS_3D,
            lambda: ros_messages.detections_3d(header, frame.objects),
        )
    texts = [("events", event_record(event)) for event in frame.events]
    for topic, record in texts + [("data", plain_data(frame.data))] * bool(frame.data):
        yield topic, ros_messages.STRING, functools.partial(ros_messages.string, msgspec.json.encode(record))


class Tokens:
    """Each source's own part of a ROS name: letters, digits and single underscores, not starting with a
    digit."""

    def __init__(self) -> None:
        self._by_source: dict[str, str] = {}

    def __getitem__(self, source: str) -> str:
        if source not in self._by_source:
            plain = re.sub(r"[^A-Za-z0-9]+", "_", source).strip("_")
            stem, taken = (
                re.sub(r"^(?![A-Za-z])", "source_", plain).rstrip("_"),
                set(self._by_source.values()),
            )
            candidates = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
            self._by_source[source] = next(candidate for candidate in candidates if candidate not in taken)
        return self._by_source[source]
