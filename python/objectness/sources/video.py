"""Whatever FFmpeg opens: files, pipes, network streams and cameras."""

import errno
import glob
import io
import math
import os
import re
import stat
import sys
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from threading import Event

import av
from av.container import InputContainer

from objectness._core import MAX_PIXELS
from objectness._support.logs import log
from objectness._support.redaction import URL, redact
from objectness.errors import ObjectnessError
from objectness.media.ffmpeg import open_input
from objectness.media.kinds import HEAD_BYTES, kind_of
from objectness.media.stills import SELF_CONTAINED
from objectness.sources import input_options
from objectness.sources.base import Captured, Refused, Source, Unavailable
from objectness.sources.decoding import Decoder
from objectness.sources.options import DEFAULT_FPS, SourceOptions
from objectness.sources.trust import ffmpeg_tls_options, untrusted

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
UNSTAMPED_FORMATS = ("mpjpeg", "mjpeg", "_pipe", "image2", "image2pipe", "rawvideo")
SECURED = ("https", "rtsps", "rtmps", "tls")
# By platform: the format of its cameras, and the address of one by its number.
CAMERAS = {"darwin": ("avfoundation", "{}"), "win32": ("vfwcap", "{}"), "linux": ("v4l2", "/dev/video{}")}
# FFmpeg would ask for 29.97 frames a second, which a Mac's camera refuses.
FORMAT_OPTIONS = {"avfoundation": {"framerate": "30"}}
# In stall timeouts: how long a download may pause, and a camera send data that makes no frame.
DOWNLOAD_PATIENCE = KEY_FRAME_PATIENCE = 10


class Video(Source):
    _own_options: frozenset[str] = frozenset()
    """The input options that a subclass has used."""

    def __init__(self, location: str, options: SourceOptions) -> None:
        self._configure(location, options)
        if self._scheme != "file":
            self.reopens = True
        elif location == "-":
            self._address = "pipe:0"
        else:
            self._inspect_path(location)
        self.live = self.reopens if options.live is None else options.live
        self.reopens &= self.live
        self.replays = self._seekable or self._scheme != "file"
        if self._seekable:
            with self._open() as container:
                self._video_stream(container)
                self._is_list = container.format.name == "concat"

    def _configure(self, location: str, options: SourceOptions) -> None:
        self.label = "standard input" if location == "-" else redact(location)
        self._options, self._format = options, options.format
        self._given = {name: str(value) for name, value in options.input_options.items()}
        url = URL.fullmatch(location)
        self._scheme = url[1].lower() if url else "file"
        self._address = f"{self._scheme}://{url[2]}" if url else location
        self._seekable = self._is_list = self._advised = False
        if options.format and options.format.partition(":")[0] not in _input_formats():
            raise ObjectnessError(f"this FFmpeg has no input format {options.format!r}")

    def _inspect_path(self, location: str) -> None:
        if location.isdecimal() and not self._format and not os.path.lexists(location):
            self._format, address = CAMERAS.get(sys.platform, CAMERAS["linux"])
            self._address, self.label = address.format(location), f"camera {location}"
        # FFmpeg knows a camera only by a name that starts with the first.
        elif any(
            name.startswith(("/dev/video", "/dev/v4l/")) for name in (location, os.path.realpath(location))
        ):
            self._format = self._format or "v4l2"
        try:
            mode = os.stat(self._address).st_mode  # noqa: PTH116 (a device's name need not be a path)
        except OSError as error:
            # A camera may be plugged in later, and some formats name their devices in other ways.
            self.reopens = _is_device(self._format)
            if not self.reopens:
                raise ObjectnessError(f"cannot read {self.label}: {error.strerror}") from None
            return
        self.reopens, self._seekable = stat.S_ISCHR(mode), stat.S_ISREG(mode)
        if not self.reopens:
            # Without this, whatever precedes a colon in the name is taken for a protocol.
            self._address = str(Path(location).absolute())

    def files(self) -> list[str | int]:
        if self._address == "pipe:0":
            return [0]
        if self._is_list:
            listed = re.findall(
                r"(?m)^\s*file\s+'?(.*?)'?\s*$", os.fsdecode(Path(self._address).read_bytes())
            )
            return [self._address, *(str(Path(self._address).parent / name) for name in listed)]
        if self._format and not self._seekable:
            # A numbered series of pictures, or a filter graph, can name files too.
            series = glob.glob(re.sub(r"%\d*d", "*", self._address))  # noqa: PTH207 (it may be absolute)
            return [*series, *re.split(r"[=:,;'\[]", self._address)]
        return [self._address]

    def read(self, stop: Event) -> Iterator[Captured]:
        with self._open() as container:
            yield from self._frames(container, stop)

    def _frames(
        self, container: InputContainer, stop: Event, lost_segments: Callable[[], int] | None = None
    ) -> Generator[Captured, None, None]:
        stream = self._video_stream(container)
        self._advise(container)
        decoder = Decoder(
            stream,
            self.period,
            self.report_damage,
            live=bool(self.live),
            stamped=self._is_stamped(container) or not (self.live or self._options.fps),
            lost_segments=lost_segments,
        )
        patience = KEY_FRAME_PATIENCE * self._options.stall_timeout if self.reopens else math.inf
        if failure := (yield from decoder.decode(container, stop, patience)):
            raise Unavailable(f"cannot read {self.label}: {failure}")
        if self._seekable and decoder.unfinished and not stop.is_set():
            with self._open() as again:
                yield from decoder.decode_tail(again, self._video_stream(again), stop)
        if not (self.live or stop.is_set()) and decoder.extent.cut_short(self.period):
            self.report_damage(f"it is cut short after {decoder.packets} frames, before its stated length")

    def _advise(self, container: InputContainer) -> None:
        """Of settings that do nothing."""
        if self._advised:
            return
        self._advised = True
        others = {name: value for name, value in self._given.items() if name not in self._own_options}
        self.report_unused(input_options.unused(others, container.format, self._scheme))
        if self._options.fps and (self.live or self._is_stamped(container)):
            log.warning("%s sets its own pace, so fps does nothing: max_fps caps the rate", self.label)

    def _is_stamped(self, container: InputContainer) -> bool:
        bare = container.format.flags & av.format.Flags.no_timestamps.value
        return not (bare or container.format.name.endswith(UNSTAMPED_FORMATS))

    def _open(self, file: io.IOBase | None = None, input_format: str | None = None) -> InputContainer:
        """The source's address, or `file` in its place."""
        options = {
            **(LIVE_OPTIONS if self.live is not False else FILE_OPTIONS),
            **FORMAT_OPTIONS.get(self._format or "", {}),
            **(SELF_CONTAINED if file else ffmpeg_tls_options() if self._scheme in SECURED else {}),
            **self._given,
        }
        try:
            timeouts = None if file else self._timeouts()
            return open_input(
                file or self._address, options, format=self._format or input_format, timeout=timeouts
            )
        except av.error.ProtocolNotFoundError:
            failure = ObjectnessError(f"cannot open {self.label}: FFmpeg does not know that protocol")
        except (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError) as error:
            failure = Refused(f"cannot open {self.label}: {error.strerror}")
        except (av.FFmpegError, OSError) as error:
            failure = Unavailable(f"cannot open {self.label}: {self._cause(error)}")
        # Raised out here, since FFmpeg's own error holds the whole URL and would travel as its context.
        raise failure

    def _timeouts(self) -> tuple[float, float] | None:
        """For opening and for reading. A pipe is waited for, since it cannot be opened again."""
        patience = self._options.stall_timeout
        if self.reopens:
            return 2 * patience, patience
        return None if self._scheme == "file" else (DOWNLOAD_PATIENCE * patience,) * 2

    def _cause(self, error: av.FFmpegError | OSError) -> str:
        if isinstance(error, av.error.InvalidDataError | av.error.ExitError | EOFError):
            if self.reopens:
                return "no video came in time"
            return self._other_kind() or "it is not a video or an image, or is damaged"
        # All that FFmpeg says of a failed handshake.
        if self._scheme in SECURED and error.errno == errno.EIO:
            return f"TLS has failed, and {untrusted()}"
        return str(error.strerror)

    def _other_kind(self) -> str | None:
        if not self._seekable:
            return None
        with Path(self._address).open("rb") as file:
            kind = kind_of(file.read(HEAD_BYTES))
        if (
            kind is None
            or kind.media_type.startswith(("video/", "audio/", "image/jpeg"))
            or not kind.media_type
        ):
            return None
        return f"it is not a video or an image that can be read here: it is of the kind {kind.name!r}"

    def _video_stream(self, container: InputContainer) -> av.VideoStream:
        streams = [
            s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic
        ]
        # FFmpeg would play a text file as an animation of its letters.
        if not streams or container.format.name == "tty":
            raise Unavailable(f"{self.label} has no video")
        # That format finds a JPEG inside any file.
        if container.format.name == "mjpeg" and not self._format and (kind := self._other_kind()):
            raise Unavailable(f"cannot open {self.label}: {kind}")
        best = container.streams.best("video")
        stream = next((each for each in streams if each is best), streams[0])
        if (codec := stream.codec_context) is None:
            raise Unavailable(f"this FFmpeg has no decoder for the video in {self.label}")
        if codec.width * codec.height > MAX_PIXELS:
            size = f"{codec.width}x{codec.height}"
            raise Unavailable(f"{self.label} is {size}, over the limit of {MAX_PIXELS:,} pixels")
        codec.thread_count = self.decoder_threads
        rate = float(
            (None if self._is_stamped(container) else self._options.fps) or stream.guessed_rate or DEFAULT_FPS
        )
        self.period = 1 / (rate if 0 < rate < math.inf else DEFAULT_FPS)
        self.length = stream.frames or None
        return stream


def _input_formats() -> set[str]:
    return {alias for names in av.formats_available for alias in names.split(",")}


def _is_device(input_format: str | None) -> bool:
    return bool(input_format and av.ContainerFormat(input_format.partition(":")[0]).no_file)
