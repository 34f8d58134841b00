"""Detections, events and diagnostics on live ROS 2 topics. docs/connecting/ros.md lists them."""

import functools
import threading
from collections.abc import Mapping
from typing import Any

from objectness._support.ros_node import NAME, import_ros, message_type, ros_name, shared_node
from objectness.results.events import MAX_OWED_EVENTS
from objectness.results.frame import Frame, Header
from objectness.sinks import ros_messages, ros_topics
from objectness.sinks.service import Service

DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
FAREWELL_SECONDS = 0.5
# A subscriber that is behind gets the newest boxes, and every event.
DEPTHS = {"events": MAX_OWED_EVENTS}
TOPICS = {
    "detections": ros_messages.DETECTIONS,
    "detections_3d": ros_messages.DETECTIONS_3D,
    "proposals": ros_messages.DETECTIONS,
    "events": ros_messages.STRING,
    "data": ros_messages.STRING,
}


class Ros2(Service):
    """With one source its topics lie directly in the namespace, and otherwise each has a level of its own."""

    def __init__(self, address: str, sources: Mapping[str, bool | None] | None = None) -> None:
        self.name, self._sources = address, sources or {}
        import_ros("rclpy")
        self._types = {kind: message_type(kind) for kind in (*TOPICS.values(), DIAGNOSTICS)}
        self._ros, self._namespace = shared_node(), ros_name(address) or f"/{NAME}"
        self._ros.resolve(self._namespace)
        self._tokens = ros_topics.Tokens()
        self._publishers: dict[str, dict[str, Any]] = {}
        self._diagnostics: Any = None
        self._lock = threading.Lock()

    def open(self) -> None:
        self._diagnostics = self._ros.node.create_publisher(self._types[DIAGNOSTICS], "/diagnostics", 10)
        # Now, so that subscribers have found them by the first frame.
        for source in self._sources:
            self._publishers_of(source)

    def write(self, frame: Frame) -> None:
        header = frame.header or Header(round(1e9 * frame.arrival), frame.source)
        with self._lock:
            if self._diagnostics is None:
                return
            publishers = self._publishers_of(frame.source)
            publishers["detections"].publish(ros_messages.detections(header, frame.objects))
            for topic, _, make in ros_topics.occasional(frame, header):
                publishers[topic].publish(make())
            if publishers["proposals"].get_subscription_count():
                publishers["proposals"].publish(ros_messages.detections(header, frame.proposals))

    def report(self, status: Mapping[str, Any]) -> None:
        messages = import_ros("diagnostic_msgs.msg")
        levels, faults = (
            messages.DiagnosticStatus,
            [each["error"] for each in status["consumers"] if each["error"]],
        )
        if status["error"]:
            level, text = levels.ERROR, status["error"]
        elif faults or (status["state"] != "ended" and not status["fps"]):
            level, text = levels.WARN, faults[0] if faults else "no images"
        else:
            level, text = levels.OK, status["state"]
        figures = {
            name: status[name]
            for name in ("state", "frames", "dropped", "damaged", "reconnections", "fps", "age_ms")
        }
        figures |= {f"{stage}_ms": spent for stage, spent in status["stage_ms"].items()}
        values = [messages.KeyValue(key=name, value=str(value)) for name, value in figures.items()]
        name = f"{self._ros.node.get_name()}: {status['source']}"
        array = messages.DiagnosticArray(
            status=[levels(level=level, name=name, message=text, hardware_id=status["source"], values=values)]
        )
        array.header.stamp = self._ros.node.get_clock().now().to_msg()
        with self._lock:
            if self._diagnostics is not None:
                self._diagnostics.publish(array)

    def close(self, *, hurried: bool = False) -> None:
        with self._lock:
            publishers = [each for topics in self._publishers.values() for each in topics.values()]
            publishers += [self._diagnostics] * (self._diagnostics is not None)
            self._publishers, self._diagnostics = {}, None
        patience = import_ros("rclpy.duration").Duration(seconds=0 if hurried else FAREWELL_SECONDS)
        for publisher in publishers:
            publisher.wait_for_all_acked(patience)
            self._ros.call(functools.partial(self._ros.node.destroy_publisher, publisher))

    def _publishers_of(self, source: str) -> dict[str, Any]:
        if source not in self._publishers:
            stem = self._namespace if len(self._sources) == 1 else f"{self._namespace}/{self._tokens[source]}"
            # A file runs faster than any subscriber, so its frames are queued like events.
            depth = MAX_OWED_EVENTS if self._sources.get(source) is False else 1
            self._publishers[source] = {
                topic: self._ros.node.create_publisher(
                    self._types[kind], f"{stem}/{topic}", DEPTHS.get(topic, depth)
                )
                for topic, kind in TOPICS.items()
            }
        return self._publishers[source]
