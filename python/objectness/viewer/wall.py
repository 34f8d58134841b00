"""What the page shows of each source, kept up to date from the bus."""

import base64
import functools
import math
import os
import threading
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from objectness._support.logs import Throttle
from objectness.bus.subscriber import Subscriber
from objectness.bus.wire import Status
from objectness.drawing import captions_of, colour_of, ids_of
from objectness.results.events import Event
from objectness.results.frame import Frame
from objectness.results.proposals import Proposals

MAX_CAMERAS = 100
MAX_BOXES = 100
RECENT_EVENTS = 20
RATE_SECONDS = 2
SILENT_SECONDS = 3
POLL_SECONDS = 0.1


class Shot:
    """A frame's boxes, and its picture if there is one."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame

    @functools.cached_property
    def record(self) -> dict[str, Any]:
        frame = self.frame
        zones = [
            {"points": points, "label": f"{name}: {frame.counts[name]}" if name in frame.counts else name}
            for name, points in frame.zones.items()
        ]
        return {
            "name": frame.source,
            "width": frame.width,
            "height": frame.height,
            "jpeg": frame.preview and base64.b64encode(frame.preview.jpeg).decode(),
            "objects": _boxes(frame.objects),
            "proposals": _boxes(frame.proposals[:MAX_BOXES]),
            "zones": zones,
            "ignored": frame.ignored,
        }


def _boxes(found: Proposals) -> list[dict[str, Any]]:
    rows = zip(found.xyxy.astype(float).round(1).tolist(), ids_of(found), captions_of(found), strict=True)
    return [{"xyxy": xyxy, "colour": _css_colour(box_id), "label": caption} for xyxy, box_id, caption in rows]


def _css_colour(box_id: int | None) -> str:
    return "#" + bytes(colour_of(box_id)).hex()


def _event_line(event: Event, frame: Frame) -> dict[str, Any]:
    words = (f"#{event.id}", event.label, event.kind, event.zone, event.direction)
    when = frame.arrival - (frame.time - event.time)
    return {"text": " ".join(filter(None, words)), "when": when, "colour": _css_colour(event.id)}


class Camera:
    """Its figures come from the frames themselves, so they hold for any publisher."""

    def __init__(self) -> None:
        self.shot: Shot | None = None
        self.status: Status | None = None
        self.heard = -math.inf
        self.ended = False
        self._recent: deque[tuple[Frame, float]] = deque(maxlen=1000)
        self._events = deque[dict[str, Any]](maxlen=RECENT_EVENTS)

    def add(self, frame: Frame) -> None:
        self.heard, self.ended = time.monotonic(), False
        if self._recent and self._recent[-1][0].run != frame.run:
            self._recent.clear()
        self._events.extendleft(_event_line(event, frame) for event in frame.events[-RECENT_EVENTS:])
        self._recent.append((frame, frame.age))
        while len(self._recent) > 2 and frame.arrival - self._recent[1][0].arrival > RATE_SECONDS:
            self._recent.popleft()
        # Boxes move with the picture: newer ones would run ahead of their objects.
        if frame.preview is None or self.shot is None or frame.preview is not self.shot.frame.preview:
            self.shot = Shot(frame)

    def health(self) -> dict[str, Any]:
        status, silence = self.status, time.monotonic() - self.heard
        if status and self._recent and silence < SILENT_SECONDS and status.run != self._recent[-1][0].run:
            status = None
        state = "ended" if self.ended else "running" if silence < SILENT_SECONDS else "silent"
        if status and (status.state == "failed" or (status.state != "running" and not self.ended)):
            state = status.state
        figures: dict[str, Any] = {
            "state": state,
            "error": status and status.error,
            "events": list(self._events),
        }
        if self._recent:
            (first, _), (last, _) = self._recent[0], self._recent[-1]
            span = last.arrival - first.arrival
            sent = (last.sequence or 0) - (first.sequence or 0)
            running = state == "running"
            figures |= {
                "fps": sent / span if running and span > 0 else 0,
                "age": sum(age for _, age in self._recent) / len(self._recent) if running else silence,
                # The publisher's drops. What this viewer skips is nobody else's loss.
                "drops": max(0, last.index - (last.sequence or 0)),
            }
        return figures


class Wall:
    def __init__(
        self, endpoint: str, sources: Sequence[str] | None, keys: str | os.PathLike[str] | None
    ) -> None:
        self.endpoint = endpoint
        self._subscribe = functools.partial(Subscriber, endpoint, sources, keys=keys, watch=True)
        self._subscriber = self._subscribe()
        self._cameras: dict[str, Camera] = {}
        self._lock = threading.Lock()
        self._warnings = Throttle(600)

    def watch(self) -> None:
        """For ever: when the sources have ended, it waits for the next publisher."""
        while True:
            with self._subscriber as subscriber:
                while not subscriber.closed:
                    frame = subscriber.poll(POLL_SECONDS)
                    with self._lock:
                        if frame is not None and (camera := self._camera(frame.source)):
                            camera.add(frame)
            with self._lock:
                self._read_status()
                for camera in self._cameras.values():
                    camera.ended = True
            time.sleep(POLL_SECONDS)
            self._subscriber = self._subscribe()

    def shots(self) -> dict[str, Shot]:
        with self._lock:
            return {name: camera.shot for name, camera in self._cameras.items() if camera.shot}

    def health(self) -> dict[str, Any]:
        with self._lock:
            self._read_status()
            cameras = [{"name": name, **self._cameras[name].health()} for name in sorted(self._cameras)]
        return {"endpoint": self.endpoint, "cameras": cameras}

    def _read_status(self) -> None:
        for name, status in self._subscriber.status.items():
            if camera := self._cameras.get(name) or (len(self._cameras) < MAX_CAMERAS and self._camera(name)):
                camera.status = status

    def _camera(self, name: str) -> Camera | None:
        if name not in self._cameras:
            if len(self._cameras) == MAX_CAMERAS:
                quietest = min(self._cameras, key=lambda other: self._cameras[other].heard)
                if time.monotonic() - self._cameras[quietest].heard < SILENT_SECONDS:
                    self._warnings.warn(f"the page shows {MAX_CAMERAS} sources at most: choose with --source")
                    return None
                del self._cameras[quietest]
            self._cameras[name] = Camera()
        return self._cameras[name]
