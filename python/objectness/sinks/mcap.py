"""MCAP in the ROS 2 profile: for each source, its detections, objects and events, and outlines for
Foxglove."""

from pathlib import Path

from objectness import __version__
from objectness.drawing import line_width
from objectness.errors import require_extra
from objectness.results.frame import Frame, Header
from objectness.sinks import ros_messages, ros_topics

require_extra("ros", "mcap")

from mcap.writer import CompressionType, Writer  # noqa: E402

CHUNK_BYTES = 1 << 18


class Mcap:
    draws = draws_objects = indexed = True

    def __init__(self, path: Path, boxes_to_draw: int | None) -> None:
        self._boxes_to_draw = boxes_to_draw
        self._file = path.open("wb")
        self._writer = Writer(self._file, CHUNK_BYTES, CompressionType.LZ4)
        self._writer.start("ros2", f"objectness {__version__}")
        self._schemas: dict[str, int] = {}
        self._channels: dict[tuple[str, str], int] = {}
        self._tokens = ros_topics.Tokens()

    def write(self, frame: Frame) -> None:
        stamp = max(frame.header.stamp, 0) if frame.header else 0
        logged = frame.log_time or (
            round(1e9 * frame.arrival) if frame.live else stamp or round(1e9 * frame.time)
        )
        header = frame.header or Header(logged, frame.source)
        drawn = frame.objects if self._boxes_to_draw is None else frame.proposals[: self._boxes_to_draw]
        messages = [
            ("detections", ros_messages.DETECTIONS, ros_messages.detections(header, frame.proposals)),
            (
                "annotations",
                ros_messages.ANNOTATIONS,
                ros_messages.annotations(header, drawn, line_width(frame.width, frame.height)),
            ),
            ("objects", ros_messages.DETECTIONS, ros_messages.detections(header, frame.objects)),
            *((topic, kind, make()) for topic, kind, make in ros_topics.occasional(frame, header)),
        ]
        for topic, kind, message in messages:
            channel = self._channel(frame.source, topic, kind)
            self._writer.add_message(channel, logged, message, stamp or logged, frame.index % (1 << 32))

    def flush(self) -> None:
        self._writer.flush()  # type: ignore[no-untyped-call]

    def close(self) -> None:
        with self._file:
            self._writer.finish()  # type: ignore[no-untyped-call]

    def _channel(self, source: str, topic: str, kind: str) -> int:
        if kind not in self._schemas:
            self._schemas[kind] = self._writer.register_schema(kind, "ros2msg", ros_messages.definition(kind))
        if (source, topic) not in self._channels:
            name = f"/objectness/{self._tokens[source]}/{topic}"
            self._channels[source, topic] = self._writer.register_channel(name, "cdr", self._schemas[kind])
        return self._channels[source, topic]
