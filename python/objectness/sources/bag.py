"""One image topic of a ROS bag or an MCAP file, and the depth that goes with it."""

import contextlib
import functools
import itertools
import re
import struct
from collections import Counter, deque
from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from objectness._support.redaction import redact
from objectness.errors import ObjectnessError, require_extra
from objectness.results.frame import Header
from objectness.sources.base import Captured, Source
from objectness.sources.images import natural_order
from objectness.sources.options import DEFAULT_FPS, SourceOptions
from objectness.sources.ros_depth import CAMERA_INFO, INPUT_OPTIONS, DepthPairing, DepthTopics
from objectness.sources.ros_images import COMPRESSED, RAW, picture_loader, stamp_of

require_extra("ros", "mcap", "rosbags")

from mcap.reader import NonSeekingReader, SeekingReader  # noqa: E402
from rosbags import rosbag1, rosbag2  # noqa: E402
from rosbags.serde import SerdeError  # noqa: E402
from rosbags.typesys import Stores, get_typestore  # noqa: E402

LONGEST_WAIT = 8
ENCODINGS = ("cdr", "ros1")
Topics = Counter[tuple[str, str]]
"""The number of messages, by topic and type."""


class Recorded(NamedTuple):
    topic: str
    kind: str
    log_time: int
    data: bytes
    ros_1: bool


class Bag(Source):
    def __init__(self, location: str, options: SourceOptions) -> None:
        self.label = redact(location)
        self.live = bool(options.live)
        self.period = 1 / (options.fps or DEFAULT_FPS)
        if unknown := options.input_options.keys() - {"topic", *INPUT_OPTIONS}:
            raise ObjectnessError(
                f"a bag's input options are topic, depth and camera_info, not {', '.join(sorted(unknown))}"
            )
        self._path = Path(location)
        self._generation = 1 if ".bag" in self._path.suffixes else 2
        self._parts: list[_Rosbag | _McapFile] = []
        with self._reading():
            self._path.stat()
            topics = self._open_folder() if self._path.is_dir() else self._open_part(self._path)
        images = {
            topic: count for (topic, kind), count in topics.items() if kind in (RAW, COMPRESSED) and count
        }
        if depth := DepthTopics.of(options.input_options):
            infos = sorted(topic for (topic, kind), count in topics.items() if kind == CAMERA_INFO and count)
            depth = DepthTopics(
                self._find(sorted(images), depth.depth, "depth"),
                self._find(infos, depth.camera_info, "camera_info"),
            )
        self._depth = depth
        self._topic = self._choose(
            sorted(images.keys() - set(depth or ())), options.input_options.get("topic")
        )
        self.length = images[self._topic]

    def _open_part(self, path: Path) -> Topics:
        is_mcap = path.suffix.lower() == ".mcap" and path.is_file()
        part = _McapFile(path, self.report_damage) if is_mcap else _Rosbag(path)
        topics = part.topics()
        self._parts.append(part)
        return topics

    def _open_folder(self) -> Topics:
        """After a power cut or a reindexing, the metadata is missing, empty or out of date."""
        files = sorted((p for p in self._path.iterdir() if p.suffix in (".db3", ".mcap")), key=natural_order)
        try:
            described = (self._path / "metadata.yaml").read_text("utf-8")
            listed = re.findall(r"[^\s/'\"]+\.(?:db3|mcap)\b(?!\.)", described)
            if gone := [name for name in listed if not any(p.name.endswith(name) for p in files)]:
                self.report_damage(f"its part {gone[0]} is missing")
            # Only the metadata says how compressed parts are to be read.
            if not files or re.search(r"compression_format: *['\"]?\w", described):
                return self._open_part(self._path)
        except (OSError, UnicodeError):
            if not files:
                raise
        topics = Topics()
        for file in files:
            try:
                topics += self._open_part(file)
            except Exception:
                if file is files[-1] and not self._parts:
                    raise
                self.report_damage(f"its part {file.name} cannot be read")
        return topics

    def files(self) -> list[Path]:
        return [self._path]

    def read(self, stop: Event) -> Iterator[Captured]:
        pairing = DepthPairing(f"{self._depth.depth} in {self.label}") if self._depth else None
        # Pictures wait here for their depth, which can be recorded a little later.
        waiting, lost = deque[Captured](), 0
        for recorded, message in self._messages():
            if recorded.topic == self._topic and message is None:
                lost += 1
            elif recorded.topic == self._topic:
                waiting.append(self._captured(recorded, message, lost))
                lost = 0
            elif pairing and message is not None and recorded.kind == CAMERA_INFO:
                pairing.camera_info = message
            elif pairing and message is not None:
                pairing.add(message)
            while waiting and (
                not pairing or len(waiting) > LONGEST_WAIT or pairing.is_ready_for(_stamp(waiting[0]))
            ):
                yield _with_depth(waiting.popleft(), pairing)
        yield from (_with_depth(captured, pairing) for captured in waiting)

    def _captured(self, recorded: Recorded, message: Any, lost: int) -> Captured:
        return Captured(
            picture_loader(message, recorded.kind, f"{self._topic} in {self.label}"),
            # Some drivers leave the stamp at zero.
            timestamp=(stamp_of(message) or recorded.log_time) / 1e9,
            lost=lost,
            header=Header(stamp_of(message), message.header.frame_id),
            log_time=recorded.log_time,
        )

    def _messages(self) -> Iterator[tuple[Recorded, Any]]:
        """Each with its contents, or None if it is damaged."""
        types, topics = functools.cache(get_typestore), [self._topic, *(self._depth or ())]
        with self._reading():
            for recorded in (each for part in self._parts for each in part.messages(topics)):
                if recorded.kind in (RAW, COMPRESSED, CAMERA_INFO):
                    store = types(Stores.ROS1_NOETIC if recorded.ros_1 else Stores.ROS2_HUMBLE)
                    message = None
                    with contextlib.suppress(SerdeError, struct.error):
                        message = (store.deserialize_ros1 if recorded.ros_1 else store.deserialize_cdr)(
                            recorded.data, recorded.kind
                        )
                    yield recorded, message

    def _find(self, topics: list[str], wanted: str, option: str) -> str:
        if found := [topic for topic in topics if topic.lstrip("/") == wanted.lstrip("/")]:
            return found[0]
        raise ObjectnessError(
            f"{self.label} has no {option} on {wanted}: it has {str(topics)[1:-1] or 'none at all'}"
        )

    def _choose(self, topics: list[str], wanted: object) -> str:
        if not topics:
            raise ObjectnessError(
                f"{self.label} has no ROS {self._generation} Image or CompressedImage messages"
            )
        chosen = [topic for topic in topics if wanted is None or topic.lstrip("/") == str(wanted).lstrip("/")]
        if len(chosen) != 1:
            problem = "several image topics" if chosen else f"no images on {wanted}"
            raise ObjectnessError(
                f"{self.label} has {problem}: give --input-option topic=NAME, one of {str(topics)[1:-1]}"
            )
        return chosen[0]

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ObjectnessError(f"cannot read {self.label}: {error.strerror or error}") from None
        except Exception as error:  # Damage surfaces as any error of the readers and their decompressors.
            why = " ".join(str(error).split())[:200] or type(error).__name__
            raise ObjectnessError(
                f"{self.label} is not a ROS {self._generation} recording, or is damaged: {why}"
            ) from None


def _stamp(captured: Captured) -> int:
    return captured.header.stamp if captured.header else 0


def _with_depth(captured: Captured, pairing: DepthPairing | None) -> Captured:
    if pairing is not None:
        captured.depth = functools.partial(pairing.image, pairing.nearest(_stamp(captured)))
    return captured


class _Rosbag:
    """A ROS 1 bag, a ROS 2 bag's folder, or one SQLite file of it."""

    def __init__(self, path: Path) -> None:
        self._ros_1 = path.is_file() and path.suffix.lower() != ".db3"
        self._reader = functools.partial(rosbag1.Reader if self._ros_1 else rosbag2.Reader, path)

    def topics(self) -> Topics:
        topics = Topics()
        with self._reader() as reader:
            for connection in reader.connections:
                topics[connection.topic, connection.msgtype] += connection.msgcount
        return topics

    def messages(self, topics: list[str]) -> Iterator[Recorded]:
        with self._reader() as reader:
            # Asking for none would give all.
            if wanted := [each for each in reader.connections if each.topic in topics]:
                for connection, time, data in reader.messages(wanted):
                    yield Recorded(connection.topic, connection.msgtype, time, data, self._ros_1)


class _McapFile:
    """Unlike a bag, it may hold channels in other encodings, or have lost its index to a power cut."""

    def __init__(self, path: Path, report_damage: Callable[[str], None]) -> None:
        self._path, self._report_damage = path, report_damage
        with path.open("rb") as file:
            reader = SeekingReader(file)
            self._summary = None
            with contextlib.suppress(Exception):
                self._summary = reader.get_summary()
        self._cut_after: int | None = None

    def topics(self) -> Topics:
        topics, summary = Topics(), self._summary
        if summary and summary.statistics and summary.channels and summary.schemas:
            for number, channel in summary.channels.items():
                if channel.message_encoding in ENCODINGS and channel.schema_id:
                    kind = _full_name(summary.schemas[channel.schema_id].name)
                    topics[channel.topic, kind] += summary.statistics.channel_message_counts.get(number, 0)
            return topics
        self._summary = None
        try:
            for recorded in self._scan():
                topics[recorded.topic, recorded.kind] += 1
        except Exception:
            if not topics:
                raise
            self._cut_after = topics.total()
            self._report_damage(f"it breaks off after {self._cut_after} messages")
        return topics

    def messages(self, topics: list[str]) -> Iterator[Recorded]:
        if self._summary and self._summary.chunk_indexes:
            return self._scan(topics)
        return (each for each in itertools.islice(self._scan(), self._cut_after) if each.topic in topics)

    def _scan(self, indexed_topics: list[str] | None = None) -> Iterator[Recorded]:
        """Some topics through the index, in the order of logging; else everything, in the file's order."""
        with self._path.open("rb") as file:
            found = (
                SeekingReader(file, validate_crcs=True).iter_messages(indexed_topics)
                if indexed_topics
                else NonSeekingReader(file, validate_crcs=True).iter_messages(log_time_order=False)
            )
            for schema, channel, message in found:
                if schema and channel.message_encoding in ENCODINGS:
                    ros_1 = channel.message_encoding == "ros1"
                    yield Recorded(
                        channel.topic, _full_name(schema.name), message.log_time, message.data, ros_1
                    )


def _full_name(kind: str) -> str:
    return kind if "/msg/" in kind else kind.replace("/", "/msg/")
