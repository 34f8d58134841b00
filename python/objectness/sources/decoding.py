"""Decoding packet by packet, so that damage costs its own frames only."""

import time
from collections.abc import Callable, Generator, Iterator
from threading import Event

import av
from av.container import InputContainer

from objectness.media.ffmpeg import DECODER_LIMITS
from objectness.media.picture import Orientation, Picture, orientation_of
from objectness.sources.base import Captured
from objectness.sources.ledger import Ledger

MAX_DEMUX_ERRORS_IN_A_ROW = 100


class Decoder:
    """One pass over a video stream."""

    def __init__(
        self,
        stream: av.VideoStream,
        period: float,
        report: Callable[[str], None],
        *,
        frame_threads: bool,
        stamped: bool,
    ) -> None:
        self._stream = stream
        self._report = report
        self._period = period
        self._stamped = stamped
        self._tick = float(stream.time_base or period)
        # AVI stores no presentation times, and those that FFmpeg makes up for B-frames are out of order.
        container_format = stream.container.format.name
        self._shuffled = container_format == "avi" and bool(stream.codec_context.has_b_frames)
        self._stated_end = _stated_end(stream)
        self._orientation = Orientation()
        # A stream with no index may have been joined midway, and then starts at its first key frame.
        self._ledger = Ledger(period / self._tick, from_the_start=stream.frames > 0)
        self._latest_packet_end = 0.0
        self._last_frame_time = time.monotonic()
        self.packets = 0
        _configure(stream, frame_threads)

    def decode(
        self, container: InputContainer, stop: Event, patience: float
    ) -> Generator[Captured, None, str | None]:
        """Yields every frame. Returns why reading failed, or None at a clean end.

        It fails if packets keep coming for `patience` seconds without making a frame.
        """
        errors_in_a_row, failure = 0, None
        while failure is None:
            try:
                for packet in container.demux(self._stream):
                    if stop.is_set():
                        return None
                    # An empty packet would tell the decoder that the stream is over.
                    if packet.size:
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

    def cut_short(self) -> bool:
        """Whether the packets ended well before the container said that they would."""
        return 0 < self._latest_packet_end < self._stated_end - max(0.25, 3 * self._period)

    def _expect(self, packet: "av.Packet[av.VideoStream]") -> None:
        self.packets += 1
        if packet.is_corrupt:
            self._damaged("a packet is incomplete")
        pts = None if self._shuffled else packet.pts
        self._ledger.sent(None if packet.is_discard else pts, packet.dts, packet.is_keyframe)
        if packet.pts is not None:
            end = (packet.pts + (packet.duration or 0)) * self._tick
            self._latest_packet_end = max(self._latest_packet_end, end)

    def _frames_of(
        self, packet: "av.Packet[av.VideoStream] | None", after: int | None = None
    ) -> Iterator[Captured]:
        started = time.perf_counter()
        try:
            frames = self._stream.codec_context.decode(packet)
        except av.FFmpegError:
            if self._ledger.started:
                self._damaged("a packet cannot be decoded")
            return
        seconds = time.perf_counter() - started
        for frame in frames:
            if after is not None and (frame.pts is None or frame.pts <= after):
                continue
            if frame.is_corrupt:
                self._report("a frame is patched from its neighbours")
            # A rotation that the bitstream states at a key frame holds until it states another.
            if frame.key_frame or not self._ledger.frames:
                self._orientation = orientation_of(frame) or self._orientation
            stamp = frame.dts if self._shuffled else frame.pts
            lost = self._ledger.received(None if self._shuffled else frame.pts)
            if lost and not self._ledger.errors:
                self._report("the decoder skipped frames")
            self._last_frame_time = time.monotonic()
            yield Captured(
                Picture.of(frame, orientation=self._orientation),
                stamp * self._tick if stamp is not None and self._stamped else None,
                lost,
                decode_seconds=seconds / len(frames),
            )

    def _damaged(self, how: str) -> None:
        self._ledger.errors += 1
        self._report(how)


def _configure(stream: av.VideoStream, frame_threads: bool) -> None:
    codec = stream.codec_context
    codec.thread_type = "AUTO" if frame_threads else "SLICE"
    # The AV1 decoder has threads of its own.
    at_once = {"max_frame_delay": "1"} if codec.name == "libdav1d" and not frame_threads else {}
    codec.options = {**DECODER_LIMITS, **at_once}


def _stated_end(stream: av.VideoStream) -> float:
    """When the video ends according to its container, in seconds; 0 where that is not known."""
    container = stream.container
    assert isinstance(container, InputContainer)
    tick = float(stream.time_base or 0)
    if container.format.name == "avi":
        return stream.frames * tick
    if container.format.name.startswith("mov"):
        return (stream.duration or 0) * tick
    if container.format.name.startswith("matroska") and len(container.streams) == 1:
        return (container.duration or 0) / av.time_base
    return 0
