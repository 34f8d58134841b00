"""The `objectness` GStreamer element. docs/connecting/gstreamer.md says how to load it.

    gst-launch-1.0 v4l2src ! videoconvert ! objectness publish=tcp://127.0.0.1:5555 ! autovideosink

The folder must be named `python`, and this module must not have the package's name.
"""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import gi
import numpy as np

import objectness
from objectness import Event, Frame, ObjectnessError, Proposals
from objectness.bus.publisher import Publisher
from objectness.media.picture import Picture
from objectness.media.raw_pixels import frame_from_buffer
from objectness.pipeline.timeline import Timeline
from objectness.proposing.processor import Processor, is_tracked
from objectness.proposing.proposer import DEFAULT_METHOD
from objectness.sinks.jsonl import event_record
from objectness.sources import Captured
from objectness.sources.options import DEFAULT_FPS

gi.require_versions({"Gst": "1.0", "GstBase": "1.0", "GstVideo": "1.0"})
from gi.repository import GLib, GObject, Gst, GstBase, GstVideo  # noqa: E402

Gst.init(None)

# GStreamer's names, and FFmpeg's.
FORMATS = {
    "I420": "yuv420p",
    "NV12": "nv12",
    "NV21": "nv21",
    "Y42B": "yuv422p",
    "Y444": "yuv444p",
    "YUY2": "yuyv422",
    "UYVY": "uyvy422",
    "RGB": "rgb24",
    "BGR": "bgr24",
    "RGBA": "rgba",
    "RGBx": "rgb0",
    "BGRA": "bgra",
    "BGRx": "bgr0",
    "GRAY8": "gray",
}
# As FFmpeg's AVColorSpace. Anything else counts as BT.601.
MATRICES = {GstVideo.VideoColorMatrix.BT709: 1, GstVideo.VideoColorMatrix.BT2020: 9}
FULL_RANGE = 2
CAPS = Gst.Caps.from_string(f"video/x-raw, format={{ {', '.join(FORMATS)} }}")


class Objectness(GstBase.BaseTransform):
    __gstmetadata__ = (
        "Object proposals",
        "Filter/Analyzer/Video",
        "Attaches class-agnostic boxes to each frame as regions of interest, and can publish them",
        "objectness",
    )
    __gsttemplates__ = (
        Gst.PadTemplate.new("sink", Gst.PadDirection.SINK, Gst.PadPresence.ALWAYS, CAPS),
        Gst.PadTemplate.new("src", Gst.PadDirection.SRC, Gst.PadPresence.ALWAYS, CAPS),
    )

    method = GObject.Property(type=str, default=DEFAULT_METHOD, blurb="The method's name")
    top_k = GObject.Property(type=int, default=20, minimum=1, blurb="Most boxes a frame")
    options = GObject.Property(type=str, default="{}", blurb="Proposer's other arguments, as a JSON object")
    objects = GObject.Property(type=bool, default=False, blurb="Attach the objects, not the proposals")
    zones = GObject.Property(type=str, default="{}", blurb="Polygons and lines by name, as a JSON object")
    publish = GObject.Property(type=str, default="", blurb="An endpoint to publish the boxes on")
    source = GObject.Property(type=str, default="", blurb="The name on the bus; else the element's")
    previews = GObject.Property(type=float, default=0, minimum=0, blurb="JPEG previews a second to publish")
    proxy = GObject.Property(type=bool, default=False, blurb="Connect to a proxy there instead of binding")
    keys = GObject.Property(type=str, default="", blurb="This end's folder from `objectness keys`")
    insecure = GObject.Property(type=bool, default=False, blurb="Reach other machines without keys")

    def __init__(self) -> None:
        super().__init__()
        self._publisher: Publisher | None = None
        self._temporal: bool | None = None

    @GObject.Property(type=bool, default=True, blurb="Track boxes and give them ids; unless set, with ranked")
    def temporal(self) -> bool:
        return is_tracked(self._temporal, self.method)

    @temporal.setter
    def temporal(self, value: bool) -> None:
        self._temporal = value

    def do_start(self) -> bool:
        with self._reporting():
            proposer = objectness.Proposer(self.method, self.top_k, **self._options())
            self._name, self._timeline = self.source or self.get_name(), Timeline()
            self._processor = Processor(self._name, proposer, self._temporal, zones=self._zones())
            self._restarted = self._ended = False
            self._live: bool | None = None
            self._held: Frame | None = None
            self._publisher = self._new_publisher()
            return True
        return False

    def do_stop(self) -> bool:
        if self._publisher is not None:
            self._publisher.close()
            self._publisher = None
        return True

    def do_change_state(self, transition: Gst.StateChange) -> Gst.StateChangeReturn:
        # Stopping waits for the streaming thread, which may itself be waiting for a subscriber.
        if transition == Gst.StateChange.PAUSED_TO_READY and (publisher := self._publisher):
            publisher.interrupt()
        return GstBase.BaseTransform.do_change_state(self, transition)

    def do_set_caps(self, incoming: Gst.Caps, outgoing: Gst.Caps) -> bool:
        self._info = GstVideo.VideoInfo.new_from_caps(incoming)
        return True

    def do_propose_allocation(self, decided: Gst.Query | None, query: Gst.Query) -> bool:
        # Passing the query on would let upstream leave cropping to the sink.
        return True

    def do_sink_event(self, event: Gst.Event) -> bool:
        if event.type == Gst.EventType.SEGMENT:
            self._restarted = True
        elif event.type == Gst.EventType.EOS and not self._ended:
            with self._reporting():
                self._deliver_leaving()
                if self._publisher:
                    self._ended = True
                    self._publisher.end(self._name)
                    self._publisher.close()
        return bool(GstBase.BaseTransform.do_sink_event(self, event))

    def do_transform_ip(self, buffer: Gst.Buffer) -> Gst.FlowReturn:
        with self._reporting():
            frame = self._analyse(buffer)
            _attach(buffer, frame.objects if self.objects else frame.proposals)
            self._deliver(frame)
            return Gst.FlowReturn.OK
        return Gst.FlowReturn.ERROR

    def _deliver(self, frame: Frame) -> None:
        self._post(frame.events)
        self._publish_held()
        self._held = frame
        # A file's frame with objects waits for the next: if it proves the last, they leave in it.
        if frame.live or not self._processor.has_objects:
            self._publish_held()

    def _deliver_leaving(self) -> None:
        if self._held is not None:
            posted = len(self._held.events)
            self._processor.end(self._held)
            self._post(self._held.events[posted:])
            self._publish_held()
        elif frame := self._processor.closing_frame():
            self._deliver(frame)

    def _publish_held(self) -> None:
        frame, self._held = self._held, None
        if frame and self._publisher and not self._ended:
            self._publisher.send(frame)

    def _post(self, events: list[Event]) -> None:
        for event in events:
            structure = Gst.Structure.new_empty("objectness-event")
            structure.set_value("json", json.dumps({"source": self._name, **event_record(event)}))
            self.post_message(Gst.Message.new_element(self, structure))

    def _zones(self) -> Any:
        try:
            return json.loads(self.zones)
        except ValueError:
            raise ObjectnessError(
                f"zones must be a JSON object of lists of points, not {self.zones!r:.60}"
            ) from None

    def _analyse(self, buffer: Gst.Buffer) -> Frame:
        info = self._info
        if self._live is None:
            query = Gst.Query.new_latency()
            self._live = bool(self.sinkpad.peer_query(query) and query.parse_latency()[0])
        restarted, self._restarted = self._restarted, False
        timestamp = None if buffer.pts == Gst.CLOCK_TIME_NONE else buffer.pts / Gst.SECOND
        period = info.fps_d / info.fps_n if info.fps_n else 1 / DEFAULT_FPS
        picture = self._picture(buffer)
        place = self._timeline.place(
            Captured(picture, timestamp), period, live=self._live, restarted=restarted
        )
        return self._processor(picture, place)

    def _picture(self, buffer: Gst.Buffer) -> Picture:
        info = self._info
        layout = GstVideo.buffer_get_video_meta(buffer) or info
        planes = list(zip(layout.offset, layout.stride, strict=True))[: info.finfo.n_planes]
        with buffer.map(Gst.MapFlags.READ) as mapped:
            frame = frame_from_buffer(
                np.frombuffer(mapped.data, np.uint8),
                FORMATS[info.finfo.name],
                info.width,
                info.height,
                planes,
            )
        frame.colorspace = MATRICES.get(info.colorimetry.matrix, frame.colorspace)
        if info.colorimetry.range.value_nick == "0-255":
            frame.color_range = FULL_RANGE
        return Picture.of(frame)

    def _options(self) -> dict[str, Any]:
        with contextlib.suppress(ValueError):
            options = json.loads(self.options)
            if isinstance(options, dict) and not options.keys() & {"method", "top_k"}:
                return options
        raise ObjectnessError(
            f"options must be a JSON object without method or top_k, not {self.options!r:.60}"
        )

    def _new_publisher(self) -> Publisher | None:
        if not self.publish:
            return None
        # Whether the source is live shows only with its first frame.
        return Publisher(
            self.publish,
            sources={self._name: None},
            previews=self.previews,
            connect=self.proxy,
            keys=self.keys or None,
            insecure=self.insecure,
        )

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except ObjectnessError as error:
            failure = GLib.Error.new_literal(Gst.LibraryError.quark(), str(error), Gst.LibraryError.FAILED)
            self.post_message(Gst.Message.new_error(self, failure, ""))


def _attach(buffer: Gst.Buffer, found: Proposals) -> None:
    corners = np.rint(found.xyxy).astype(int).tolist()
    ids = range(len(found)) if found.ids is None else found.ids.tolist()
    moving = (
        [""] * len(found) if found.moving is None else [f", moving=(boolean){each}" for each in found.moving]
    )
    rows = zip(corners, found.scores.tolist(), ids, moving, strict=True)
    for (left, top, right, bottom), score, box_id, motion in rows:
        region = GstVideo.buffer_add_video_region_of_interest_meta(
            buffer, "object", left, top, max(right - left, 1), max(bottom - top, 1)
        )
        region.id = box_id % (1 << 31)
        region.add_param(Gst.Structure.new_from_string(f"detection, confidence=(double){score}{motion}"))


GObject.type_register(Objectness)
__gstelementfactory__ = ("objectness", Gst.Rank.NONE, Objectness)
