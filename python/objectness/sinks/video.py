"""An MP4 file with the objects or the best proposals drawn."""

from fractions import Fraction
from pathlib import Path

import av
from av.video.reformatter import VideoReformatter

from objectness.drawing import draw_frame
from objectness.errors import ObjectnessError
from objectness.results.frame import Frame

TICKS_A_SECOND = 90_000
MAX_SIDE = 8192
# MP4 has 31 bits for the step to the next frame, so a longer gap is bridged by repeating the picture.
LONGEST_STEP, LONGEST_GAP = 3 * 3600 * TICKS_A_SECOND, 366 * 24 * 3600 * TICKS_A_SECOND
# Fragments keep the file readable if the process is killed; closing turns it into an ordinary MP4.
CONTAINER_OPTIONS = {
    "movflags": "hybrid_fragmented+frag_keyframe",
    "frag_duration": "10000000",
    "flush_packets": "1",
}
# No look-ahead, so that stopping has nothing to wait for.
ENCODER_OPTIONS = {"preset": "superfast", "tune": "zerolatency", "crf": "23", "g": "60"}
BT601, LIMITED_RANGE = 6, 1


class DrawnVideo:
    """Takes its size from the first frame. Later frames of another size are scaled to it."""

    draws = draws_objects = holds_objects = indexed = needs_pixels = one_source = True

    def __init__(self, path: Path, boxes_to_draw: int | None) -> None:
        self._path = path
        self._boxes_to_draw = boxes_to_draw
        self._container = av.open(str(path.absolute()), "w", "mp4", container_options=CONTAINER_OPTIONS)
        self._stream: av.VideoStream | None = None
        self._converter = VideoReformatter()
        self._last: av.VideoFrame | None = None
        self._last_tick = -1
        self._origin: int | None = None

    def write(self, frame: Frame) -> None:
        stream = self._stream = self._stream or self._add_stream(frame)
        drawn = draw_frame(frame, self._boxes_to_draw)
        rgb = av.VideoFrame.from_numpy_buffer(drawn, "rgb24")
        picture = self._converter.reformat(
            rgb, stream.codec_context.width, stream.codec_context.height, "yuv420p"
        )
        picture.time_base, tick = Fraction(1, TICKS_A_SECOND), round(frame.time * TICKS_A_SECOND)
        # A file that continues another starts at zero too.
        self._origin = max(
            tick if self._origin is None else self._origin, tick - self._last_tick - LONGEST_GAP
        )
        tick = max(self._last_tick + 1, tick - self._origin)
        if self._last is not None:
            for between in range(self._last_tick + LONGEST_STEP, tick, LONGEST_STEP):
                self._last.pts = between
                self._encode(stream, self._last)
        picture.pts = self._last_tick = tick
        self._last = picture
        self._encode(stream, picture)

    def close(self) -> None:
        with self._container:
            if self._stream is not None:
                self._encode(self._stream, None)
        if self._path.is_file() and not self._path.stat().st_size:
            self._path.unlink()

    def _add_stream(self, frame: Frame) -> av.VideoStream:
        stream = self._container.add_stream("libx264", options=ENCODER_OPTIONS)
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        scale = min(1, MAX_SIDE / max(frame.width, frame.height))
        # 4:2:0 needs even sides.
        codec.width, codec.height = (max(2, int(side * scale) & ~1) for side in (frame.width, frame.height))
        codec.pix_fmt = "yuv420p"
        if frame.picture is not None and frame.picture.pixel_aspect != 1:
            codec.sample_aspect_ratio = Fraction(frame.picture.pixel_aspect).limit_denominator(10_000)
        stream.time_base = codec.time_base = Fraction(1, TICKS_A_SECOND)
        codec.colorspace, codec.color_range = BT601, LIMITED_RANGE
        return stream

    def _encode(self, stream: av.VideoStream, picture: av.VideoFrame | None) -> None:
        try:
            self._container.mux(stream.encode(picture))
        except av.FFmpegError as error:
            raise ObjectnessError(f"cannot write {self._path}: {error.strerror}") from None
