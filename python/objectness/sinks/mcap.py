"""MCAP in the ROS 2 profile: for each source, a topic of detections and one of outlines for Foxglove."""

import itertools
import re
from pathlib import Path

from objectness import __version__
from objectness.errors import require_extra
from objectness.results.frame import Frame, Header
from objectness.sinks import ros_messages

require_extra("ros", "mcap")

from mcap.writer import CompressionType, Writer  # noqa: E402

TOPICS = {"detections": ros_messages.DETECTIONS, "annotations": ros_messages.ANNOTATIONS}
CHUNK_BYTES = 1 << 18


class Mcap:
    draws = indexed = True

    def __init__(self, path: Path, boxes_to_draw: int) -> None:
        self._boxes_to_draw = boxes_to_draw
        self._file = path.open("wb")
        self._writer = Writer(self._file, CHUNK_BYTES, CompressionType.LZ4)
        self._writer.start("ros2", f"objectness {__version__}")
        self._schemas = {
            topic: self._writer.register_schema(message, "ros2msg", ros_messages.definition(message))
            for topic, message in TOPICS.items()
        }
        self._channels: dict[str, list[int]] = {}
        self._tokens: set[str] = set()

    def write(self, frame: Frame) -> None:
        stamp = max(frame.header.stamp, 0) if frame.header else 0
        logged = frame.log_time or (
            round(1e9 * frame.arrival) if frame.live else stamp or round(1e9 * frame.time)
        )
        header = frame.header or Header(logged, frame.source)
        thickness = max(2, max(frame.width, frame.height) / 400)
        messages = (
            ros_messages.detections(header, frame.proposals),
            ros_messages.annotations(header, frame.proposals[: self._boxes_to_draw], thickness),
        )
        channels = self._channels.get(frame.source) or self._add(frame.source)
        for channel, message in zip(channels, messages, strict=True):
            self._writer.add_message(channel, logged, message, stamp or logged, frame.index % (1 << 32))

    def flush(self) -> None:
        self._writer.flush()  # type: ignore[no-untyped-call]

    def close(self) -> None:
        with self._file:
            self._writer.finish()  # type: ignore[no-untyped-call]

    def _add(self, source: str) -> list[int]:
        # A part of a ROS name is letters, digits and single underscores, and does not start with a digit.
        stem = re.sub(r"^(?![A-Za-z])", "source_", re.sub(r"[^A-Za-z0-9]+", "_", source).strip("_")).rstrip(
            "_"
        )
        candidates = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        token = next(candidate for candidate in candidates if candidate not in self._tokens)
        self._tokens.add(token)
        self._channels[source] = [
            self._writer.register_channel(f"/objectness/{token}/{topic}", "cdr", schema)
            for topic, schema in self._schemas.items()
        ]
        return self._channels[source]
