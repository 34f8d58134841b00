"""Whatever FFmpeg opens: files, pipes, network streams and cameras."""

import math
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from threading import Event

import av
from av.container import InputContainer

from objectness._core import MAX_PIXELS
from objectness._support.logs import Throttle
from objectness._support.redaction import URL, redact
from objectness.errors import ObjectnessError
from objectness.media.ffmpeg import open_input
from objectness.sources.base import Captured, Source, Unavailable
from objectness.sources.decoding import Decoder
from objectness.sources.options import DEFAULT_FPS, SourceOptions
from objectness.sources.suffixes import IMAGE_SUFFIXES

# A name with "%d" in it is that file, not a numbered series.
FILE_OPTIONS = {"pattern_type": "none"}
LIVE_OPTIONS = {
    # FFmpeg would study a stream for up to five seconds, which then arrive as a backlog.
    "analyzeduration": "200000",
    "fpsprobesize": "0",
    "rtsp_flags": "prefer_tcp",
    "allowed_media_types": "video",
    "overrun_nonfatal": "1",
    # A restarted MPEG-TS encoder may number its streams anew.
    "merge_pmt_versions": "1",
}
# These carry no timestamps, and FFmpeg makes some up at 25 frames a second.
UNSTAMPED_FORMATS = {"mpjpeg", "mjpeg", "jpeg_pipe", "image2pipe", "rawvideo"}
# In stall timeouts: how long a download may pause, and a camera send data that makes no frame.
DOWNLOAD_PATIENCE = KEY_FRAME_PATIENCE = 10


class Video(Source):
    def __init__(self, location: str, options: SourceOptions) -> None:
        self.label = "standard input" if location == "-" else redact(location)
        self._options = options
        self._address = location
        self._warnings = Throttle()
        self._seekable = may_be_download = False
        if options.format and options.format.partition(":")[0] not in _input_formats():
            raise ObjectnessError(f"this FFmpeg has no input format {options.format!r}")
        if url := URL.fullmatch(location):
            self._address = f"{url[1].lower()}://{url[2]}"
            self.reopens = url[1].lower() != "file"
            may_be_download = url[1].lower() in ("http", "https") and options.live is None
        elif location == "-":
            self._address = "pipe:0"
        else:
            self._inspect_path(location)
        self.live = self.reopens if options.live is None else options.live
        self.reopens &= self.live
        self.live = None if may_be_download else self.live
        self._probed: InputContainer | None = None
        self.replays = self._seekable or bool(url)
        if self._seekable:
            with self._open() as container:
                self._video_stream(container)

    def _inspect_path(self, location: str) -> None:
        try:
            mode = os.stat(location).st_mode  # noqa: PTH116 (a device's name need not be a path)
        except OSError as error:
            # A camera may be plugged in later, and some formats name their devices in other ways.
            self.reopens = location.startswith(("/dev/video", "/dev/v4l/")) or _is_device(
                self._options.format
            )
            if not self.reopens:
                raise ObjectnessError(f"cannot read {self.label}: {error.strerror}") from None
            return
        self.reopens = stat.S_ISCHR(mode)
        self._seekable = stat.S_ISREG(mode)
        self.stills = Path(location).suffix.lower() in IMAGE_SUFFIXES
        if not self.reopens:
            # Without this, whatever precedes a colon in the name is taken for a protocol.
            self._address = str(Path(location).absolute())

    def probe(self, stop: Event) -> None:
        container = self._open()
        self.live = self.reopens = not _is_finite(container)
        if self.live:
            self._probed = container
        else:
            # A finite file is opened again as one: studied in full, and with more patience.
            container.close()

    def read(self, stop: Event) -> Iterator[Captured]:
        container, self._probed = self._probed or self._open(), None
        with container:
            stream = self._video_stream(container)
            stamped = not (self.live and container.format.name in UNSTAMPED_FORMATS)
            patience = KEY_FRAME_PATIENCE * self._options.stall_timeout if self.reopens else math.inf
            # Frame threads hold frames back, so they suit files only.
            decoder = Decoder(stream, self.period, self._report, frame_threads=not self.live, stamped=stamped)
            failure = yield from decoder.decode(container, stop, patience)
        if failure:
            raise Unavailable(f"cannot read {self.label}: {failure}")
        if self._seekable and decoder.unfinished and not stop.is_set():
            with self._open() as container:
                yield from decoder.decode_tail(container, self._video_stream(container), stop)
        if not (self.live or stop.is_set()) and decoder.cut_short():
            self._report(f"it ends after {decoder.packets} frames, before its stated length")

    def _report(self, damage: str) -> None:
        self._warnings.warn(f"{self.label} is damaged: {damage}")

    def _open(self) -> InputContainer:
        given = {name: str(value) for name, value in self._options.input_options.items()}
        options = {**(FILE_OPTIONS if self.live is False else LIVE_OPTIONS), **given}
        try:
            return open_input(self._address, options, format=self._options.format, timeout=self._timeouts())
        except av.error.ProtocolNotFoundError:
            failure = ObjectnessError(f"cannot open {self.label}: FFmpeg does not know that protocol")
        except (av.FFmpegError, OSError) as error:
            failure = Unavailable(f"cannot open {self.label}: {self._cause(error)}")
        # Raised out here, since FFmpeg's own error holds the whole URL and would travel as its context.
        raise failure

    def _timeouts(self) -> tuple[float, float] | None:
        """For opening and for reading. A pipe is waited for, since it cannot be opened again."""
        patience = self._options.stall_timeout
        if self.reopens:
            return 2 * patience, patience
        return (DOWNLOAD_PATIENCE * patience,) * 2 if URL.fullmatch(self._address) else None

    def _cause(self, error: av.FFmpegError | OSError) -> str:
        if isinstance(error, av.error.InvalidDataError | av.error.ExitError | EOFError):
            return "no video came in time" if self.reopens else "it is not a video or an image, or is damaged"
        return str(error.strerror)

    def _video_stream(self, container: InputContainer) -> av.VideoStream:
        streams = [
            s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic
        ]
        # FFmpeg would play a text file as an animation of its letters.
        if not streams or container.format.name == "tty":
            raise Unavailable(f"{self.label} has no video")
        stream = streams[0]
        if (codec := stream.codec_context) is None:
            raise Unavailable(f"this FFmpeg has no decoder for the video in {self.label}")
        if codec.width * codec.height > MAX_PIXELS:
            size = f"{codec.width}x{codec.height}"
            raise Unavailable(f"{self.label} is {size}, over the limit of {MAX_PIXELS:,} pixels")
        codec.thread_count = self.decoder_threads
        rate = float(self._options.fps or stream.guessed_rate or DEFAULT_FPS)
        self.period = 1 / (rate if 0 < rate < math.inf else DEFAULT_FPS)
        self.length = stream.frames or None
        return stream


def _is_finite(container: InputContainer) -> bool:
    # A live playlist has a size, and some cameras make one up.
    sized = container.format.name not in ("hls", "dash", "mpjpeg") and 0 < (container.size or 0) < 2**31 - 1
    return bool(container.duration) or sized


def _input_formats() -> set[str]:
    return {alias for names in av.formats_available for alias in names.split(",")}


def _is_device(input_format: str | None) -> bool:
    return bool(input_format and av.ContainerFormat(input_format.partition(":")[0]).no_file)
