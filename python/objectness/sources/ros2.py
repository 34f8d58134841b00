"""A live ROS 2 image topic, raw or compressed."""

import functools
import threading
import time
from collections.abc import Callable, Collection, Iterator
from threading import Event
from typing import Any

from objectness._support.logs import Throttle
from objectness._support.ros_node import import_ros, message_type, ros_name, shared_node
from objectness.errors import ObjectnessError
from objectness.results.depth import DepthImage
from objectness.results.frame import Header
from objectness.sources import ros_depth
from objectness.sources.base import Captured, Source, Unavailable
from objectness.sources.options import SourceOptions
from objectness.sources.ros_depth import CAMERA_INFO, FARTHEST_APART, DepthPairing, DepthTopics
from objectness.sources.ros_images import COMPRESSED, RAW, picture_loader, stamp_of

POLL_SECONDS = 0.1
DEPTHLESS_FRAMES = 60
DEPTH_SECONDS = 0.02
"""How long a frame waits for the depth image that is about to come."""


class _Topic:
    """A subscription that follows its publishers' type and quality of service.

    A reliable one would not hear a best-effort publisher, and a best-effort one loses large images.
    """

    def __init__(self, name: str, kinds: Collection[str], take: Callable[[Any], None]) -> None:
        self._ros, self._kinds, self._take = shared_node(), kinds, take
        self.name = self._ros.resolve(name)
        self._terms: tuple[str, Any, Any] | None = None
        self._subscription = None

    def follow(self) -> bool:
        """Whether it has a publisher."""
        qos, publishers = import_ros("rclpy.qos"), self._ros.node.get_publishers_info_by_topic(self.name)
        if not publishers:
            return False
        if not (fitting := [each for each in publishers if each.topic_type in self._kinds]):
            raise ObjectnessError(
                f"{self.name} has {publishers[0].topic_type}, not {' or '.join(self._kinds)}"
            )
        reliable = all(each.qos_profile.reliability == qos.ReliabilityPolicy.RELIABLE for each in fitting)
        latched = all(each.qos_profile.durability == qos.DurabilityPolicy.TRANSIENT_LOCAL for each in fitting)
        terms = (
            fitting[0].topic_type,
            qos.ReliabilityPolicy.RELIABLE if reliable else qos.ReliabilityPolicy.BEST_EFFORT,
            qos.DurabilityPolicy.TRANSIENT_LOCAL if latched else qos.DurabilityPolicy.VOLATILE,
        )
        if terms != self._terms:
            self.close()
            self._terms, profile = terms, qos.QoSProfile(depth=1, reliability=terms[1], durability=terms[2])
            self._subscription = self._ros.node.create_subscription(
                message_type(terms[0]), self.name, self._take, profile
            )
        return True

    def close(self) -> None:
        if self._subscription is not None:
            self._ros.node.destroy_subscription(self._subscription)
        self._terms = self._subscription = None


class Ros2(Source):
    live = reopens = True

    def __init__(self, location: str, options: SourceOptions) -> None:
        self.label, self._patience = location, options.stall_timeout
        message_type(RAW)
        self._changed = threading.Condition()
        self._newest: Any = None
        self._topics = [_Topic(ros_name(location), (RAW, COMPRESSED), self._take_image)]
        self._pairing: DepthPairing | None = None
        if topics := DepthTopics.of(options.input_options):
            pairing = self._pairing = DepthPairing(topics.depth)
            self._topics += [
                _Topic(topics.depth, (RAW, COMPRESSED), self._take_depth),
                _Topic(topics.camera_info, [CAMERA_INFO], lambda info: setattr(pairing, "camera_info", info)),
            ]
        self.report_unused(options.input_options.keys() - ros_depth.INPUT_OPTIONS)
        self._depthless, self._warnings = 0, Throttle(60)

    def read(self, stop: Event) -> Iterator[Captured]:
        heard, follow_due, following = time.monotonic(), 0.0, shared_node().call(self._follow)
        while not stop.is_set():
            if following.done() and (now := time.monotonic()) >= follow_due:
                heard = now if following.result() else heard
                if now - heard > self._patience:
                    raise Unavailable(f"nothing publishes {self._topics[0].name}")
                following, follow_due = shared_node().call(self._follow), now + 2 * POLL_SECONDS
            with self._changed:
                self._changed.wait_for(lambda: self._newest is not None, POLL_SECONDS)
                message, self._newest = self._newest, None
            if message is not None:
                stamp, kind = stamp_of(message), RAW if hasattr(message, "encoding") else COMPRESSED
                yield Captured(
                    picture_loader(message, kind, self.label),
                    stamp / 1e9 if stamp else None,
                    header=Header(stamp, message.header.frame_id),
                    depth=functools.partial(self._depth_at, self._pairing, stamp) if self._pairing else None,
                )

    def close(self) -> None:
        for topic in self._topics:
            shared_node().call(topic.close)

    def _follow(self) -> bool:
        has_publisher, *_ = (topic.follow() for topic in self._topics)
        return has_publisher

    def _take_image(self, message: Any) -> None:
        with self._changed:
            self._newest = message
            self._changed.notify_all()

    def _take_depth(self, message: Any) -> None:
        assert self._pairing is not None
        with self._changed:
            self._pairing.add(message)
            self._changed.notify_all()

    def _depth_at(self, pairing: DepthPairing, stamp: int) -> DepthImage | None:
        with self._changed:
            if (lead := pairing.lead_over(stamp)) is not None and lead > -2 * FARTHEST_APART:
                self._changed.wait_for(lambda: pairing.is_ready_for(stamp), DEPTH_SECONDS)
        image = pairing.image(pairing.nearest(stamp))
        self._depthless = 0 if image else self._depthless + 1
        if self._depthless > DEPTHLESS_FRAMES:
            names = " and ".join(topic.name for topic in self._topics[1:])
            self._warnings.warn(f"no positions: {names} have nothing within 0.1 s of the images' stamps")
        return image
