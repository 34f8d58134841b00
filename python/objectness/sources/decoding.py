"""Decoding packet by packet, so that damage costs its own frames only."""

import math
import time
from collections.abc import Callable, Generator, Iterator
from threading import Event
from typing import Any

import av
from av.container import InputContainer

from objectness.media.ffmpeg import DECODER_LIMITS
from objectness.media.picture import Orientation, Picture, orientation_of
from objectness.sources.base import Captured
from objectness.sources.extent import Extent
from objectness.sources.holes import Holes
from objectness.sources.ledger import Ledger

MAX_DEMUX_ERRORS_IN_A_ROW = 100
JOIN_PACKETS = 3
# In seconds. Past these, a clock has restarted: in MPEG streams, going back looks like a leap of a day.
LONGEST_GAP, LONGEST_LIVE_GAP = 3600.0, 60.0


class Decoder:
    """One pass over a video stream."""

    def __init__(
        self,
        stream: av.VideoStream,
        period: float,
        report: Callable[[str], None],
        *,
        live: bool,
        stamped: bool,
        lost_segments: Callable[[], int] | None = None,
    ) -> None:
        self._stream = stream
        self._report = report
        self._period = period
        self._stamped = stamped
        self._tick = float(stream.time_base or period)
        # AVI stores no presentation times, and those that FFmpeg makes up for B-frames are out of order.
        container_format = stream.container.format.name
        self._shuffled = container_format == "avi" and bool(stream.codec_context.has_b_frames)
        assert isinstance(stream.container, InputContainer)
        self.extent = Extent(stream.container, stream)
        self._holes = Holes(period)
        self._lost_segments = lost_segments
        self._segments_explained = 0
        may_leap = stream.container.format.flags & av.format.Flags.ts_discont.value
        self._live, self._longest_gap = live, LONGEST_GAP if may_leap else math.inf
        self._last_timestamp: float | None = None
        self._broken_at: int | None = None
        self._last_dts: int | None = None
        self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
        self._orientation = Orientation()
        # A stream with no index may have been joined midway, and then starts at its first key frame.
        self._ledger = Ledger(period / self._tick, from_the_start=stream.frames > 0)
        self._last_frame_time = time.monotonic()
        self.packets = 0
        # Frame threads hold frames back, so they suit files only.
        _configure(stream, frame_threads=not live)

    def decode(
        self, container: InputContainer, stop: Event, patience: float
    ) -> Generator[Captured, None, str | None]:
        """Yields every frame. Returns why reading failed, or None at a clean end.

        It fails if packets keep coming for `patience` seconds without making a frame.
        """
        errors_in_a_row, failure = 0, None
        while failure is None:
            try:
                for packet in container.demux(*[] if self.extent.every_stream else [self._stream]):
                    if stop.is_set():
                        return None
                    if self.extent.follows_a_skip(packet):
                        self._suspect(packet)
                    # An empty packet would tell the decoder that the stream is over.
                    if packet.size and packet.stream is self._stream:
                        errors_in_a_row = 0
                        self._expect(packet)
                        yield from self._frames_of(packet)
                    if time.monotonic() - self._last_frame_time > patience:
                        return "its data makes no frames"
                break
            except av.error.InvalidDataError:
                self._damaged("its container is corrupt")
                errors_in_a_row += 1
                if errors_in_a_row == MAX_DEMUX_ERRORS_IN_A_ROW:
                    failure = "its container is corrupt"
            except av.error.BlockingIOError:
                # Some cameras have no frame ready rather than waiting for one.
                if stop.wait(0.002):
                    return None
            except av.error.ExitError:
                failure = "it has stalled"
            except (av.FFmpegError, OSError) as error:
                failure = str(error.strerror)
        yield from self._frames_of(None)
        if self._broken_at is not None:
            self._report("a packet is incomplete")
        return failure

    @property
    def unfinished(self) -> bool:
        """Whether good frames may be stuck behind a bad one: PyAV cannot go on flushing after an error."""
        return self._ledger.outstanding > 0

    def decode_tail(
        self, container: InputContainer, stream: av.VideoStream, stop: Event
    ) -> Iterator[Captured]:
        """Decodes the end again, in a new container and without frame threads, to get those frames."""
        self._stream = stream
        _configure(stream, frame_threads=False)
        done = self._ledger.last_pts
        if self._ledger.restarts:
            self._report("its last frames cannot be decoded")
            return
        try:
            if done is not None:
                container.seek(done, stream=stream)
            for packet in container.demux(stream):
                if stop.is_set():
                    return
                if packet.size:
                    yield from self._frames_of(packet, after=done)
        except av.FFmpegError:
            pass  # The first pass has reported it.
        yield from self._frames_of(None, after=done)
        if self._ledger.outstanding and not self._ledger.errors:
            self._report("its last frames cannot be decoded")

    def _expect(self, packet: "av.Packet[Any]") -> None:
        self.packets += 1
        # Transport packets are counted, and the count also breaks where segments or recordings are joined.
        if packet.is_corrupt and self._lost_segments is None:
            self._ledger.errors += 1
            self._suspect(packet)
            self._broken_at = self._broken_at or self.packets
        elif self._broken_at is not None and self.packets > self._broken_at + JOIN_PACKETS:
            self._broken_at = None
            self._report("a packet is incomplete")
        step = 0 if self._last_dts is None or packet.dts is None else packet.dts - self._last_dts
        if not 0 <= step * self._tick < self._longest_gap:
            self._broken_at = None
        self._last_dts = packet.dts
        pts = None if self._shuffled else packet.pts
        self._ledger.sent(None if packet.is_discard else pts, packet.dts, packet.is_keyframe)

    def _suspect(self, packet: "av.Packet[Any] | None") -> None:
        if packet is not None and packet.pts is not None and packet.time_base:
            self._holes.suspect(float(packet.pts * packet.time_base))

    def _frames_of(self, packet: "av.Packet[Any] | None", after: int | None = None) -> Iterator[Captured]:
        started = time.perf_counter()
        try:
            frames = self._stream.codec_context.decode(packet)
        except av.FFmpegError:
            if self._ledger.started:
                self._damaged("a packet cannot be decoded")
                self._suspect(packet)
            return
        seconds = time.perf_counter() - started
        for frame in frames:
            if after is not None and (frame.pts is None or frame.pts <= after):
                continue
            if self._ledger.is_overdue(frame.pts):
                continue
            if frame.is_corrupt:
                self._report("a frame is patched from its neighbours")
                if frame.pts is not None:
                    self._holes.suspect(frame.pts * self._tick)
            # A rotation that the bitstream states at a key frame holds until it states another.
            if frame.key_frame or not self._ledger.frames:
                self._orientation = orientation_of(frame) or self._orientation
            stamp = frame.dts if self._shuffled else frame.pts
            lost = self._ledger.received(None if self._shuffled else frame.pts)
            if lost and not self._ledger.errors:
                self._report("the decoder skipped frames")
            picture = Picture.of(frame, orientation=self._orientation)
            picture.pixel_aspect = self._pixel_aspect ** (-1 if self._orientation.transpose else 1)
            timestamp = stamp * self._tick if stamp is not None and self._stamped else None
            captured = Captured(picture, timestamp, lost, decode_seconds=seconds / len(frames))
            self._account_for_gap(captured)
            self._last_timestamp, self._last_frame_time = timestamp, time.monotonic()
            yield captured

    def _account_for_gap(self, captured: Captured) -> None:
        before, after = self._last_timestamp, captured.timestamp
        if before is None or after is None:
            return
        waited = time.monotonic() - self._last_frame_time
        if after - before > (waited + LONGEST_LIVE_GAP if self._live else self._longest_gap):
            captured.discontinuity = True
            return
        skipped = self._lost_segments is not None and self._lost_segments() > self._segments_explained
        missing = self._holes.frames_between(before, after, certain=skipped or captured.lost > 0)
        if missing > captured.lost:
            captured.lost = missing
            self._segments_explained += skipped
            self._report("frames are missing")

    def _damaged(self, how: str) -> None:
        self._ledger.errors += 1
        self._report(how)


def _configure(stream: av.VideoStream, frame_threads: bool) -> None:
    codec = stream.codec_context
    codec.thread_type = "AUTO" if frame_threads else "SLICE"
    # The AV1 decoder has threads of its own.
    at_once = {"max_frame_delay": "1"} if codec.name == "libdav1d" and not frame_threads else {}
    codec.options = {**DECODER_LIMITS, **at_once}
