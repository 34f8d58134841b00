"""Whatever is behind an HTTP address: a file, a camera, a playlist or a snapshot."""

import contextlib
import functools
import io
import math
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import PurePosixPath
from threading import Event
from urllib.parse import urlsplit

import av

from objectness.errors import ObjectnessError
from objectness.media.stills import decode_picture
from objectness.sources.base import Captured, Missing, Refused, Unavailable
from objectness.sources.hls import MAX_SEGMENT_BYTES, Playlist
from objectness.sources.http import HTTP_OPTIONS, Client
from objectness.sources.http_body import Body
from objectness.sources.options import SourceOptions
from objectness.sources.pace import arrives_at_its_own_pace, paced
from objectness.sources.segmented import Segmented
from objectness.sources.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIX
from objectness.sources.video import DOWNLOAD_PATIENCE, Video

SNAPSHOTS_A_SECOND = 5.0
MAX_SNAPSHOT_BYTES = MAX_PROBED_BYTES = 1 << 27
HEAD_BYTES = 512
# Some cameras state a length that they have made up.
MADE_UP_LENGTH = 2**31 - 1


class Web(Segmented):
    _own_options = frozenset(HTTP_OPTIONS)

    def __init__(self, location: str, options: SourceOptions) -> None:
        self._configure(location, options)
        self._client = Client(location, self.label, self._given)
        self._suffix = PurePosixPath(urlsplit(location).path).suffix.lower()
        self.live, self.reopens = options.live, bool(options.live)
        self._body: Body | None = None
        self._backlog_until, self._silence = -math.inf, 0.0

    def probe(self, stop: Event) -> None:
        try:
            body = self._body = self._connect()
        except Unavailable as error:
            is_file = VIDEO_SUFFIX.fullmatch(self._suffix) and not self._suffix.startswith(".mjp")
            if isinstance(error, Missing) or (isinstance(error, Refused) and is_file):
                raise ObjectnessError(error) from None
            raise
        try:
            self.live = self.reopens = self._is_live(body)
        except BaseException:
            self.close()
            raise
        # A file may wait long for its turn. Unless it can be resumed, it is asked for again then.
        if body.size and not (self.live or body.ended or body.ranged):
            self.close()

    def read(self, stop: Event) -> Iterator[Captured]:
        if self._playlist is None:
            body, self._body = self._body or self._connect(), None
            with body:
                if self._is_picture(body):
                    yield from self._snapshots(body, stop)
                elif b"<MPD" in body.peek(HEAD_BYTES, 0):
                    yield from Video.read(self, stop)
                elif not self._takes_playlist(body):
                    yield from self._video(body, stop)
        if self._playlist is not None:
            yield from super().read(stop)

    def files(self) -> list[str | int]:
        return []

    def close(self) -> None:
        if self._body is not None:
            self._body.close()
            self._body = None

    @property
    def _patience(self) -> float:
        return self._options.stall_timeout * (2 if self.live else DOWNLOAD_PATIENCE)

    def _connect(self) -> Body:
        body = Body(self._client, self._client.url, self._patience + self._silence, None if self.live else 0)
        head = body.peek(16).lstrip()
        # ESP32 boards send a part's boundary after it, so the first has none.
        if body.media_type.startswith("multipart/") and head and not head.startswith(b"--"):
            body.prepend(b"--\r\n" + b"Content-Type: image/jpeg\r\n\r\n" * head.startswith(b"\xff\xd8"))
        return body

    def _is_live(self, body: Body) -> bool:
        if self._takes_playlist(body):
            assert self._playlist is not None
            self.close()
            return not self._playlist.finite
        if _is_multipart(body):
            return True
        if b"<MPD" in body.peek(HEAD_BYTES, 0):
            return b"dynamic" in body.whole(MAX_PROBED_BYTES)
        self.stills = self._is_picture(body)
        if self.stills or body.ranged or 0 < (body.size or 0) < MADE_UP_LENGTH or _has_index_last(body):
            return False
        recorded = _Recorded(body)
        with self._open(recorded) as container:
            live = arrives_at_its_own_pace(self._timestamps(container, recorded))
        body.prepend(bytes(recorded.data))
        self._silence = 2 * body.longest_silence
        return live

    def _timestamps(self, container: av.container.InputContainer, recorded: "_Recorded") -> Iterator[float]:
        stream = self._video_stream(container)
        with contextlib.suppress(av.FFmpegError):
            for count, packet in enumerate(container.demux(stream)):
                stamp = packet.dts if self._is_stamped(container) else None
                self._backlog_until = (
                    count * self.period if stamp is None else float(stamp * packet.time_base)
                )
                if len(recorded.data) > MAX_PROBED_BYTES:
                    return
                yield self._backlog_until

    def _is_picture(self, body: Body) -> bool:
        named = body.media_type.startswith("image/") or self._suffix in IMAGE_SUFFIXES
        if not named or body.media_type == "image/gif" or _is_multipart(body):
            return False
        # Pictures that never end are a camera's.
        body.peek(MAX_SNAPSHOT_BYTES + 1, math.inf if body.size else self._options.stall_timeout)
        return body.ended

    def _snapshots(self, body: Body, stop: Event) -> Iterator[Captured]:
        self.period, due = 1 / (self._options.fps or SNAPSHOTS_A_SECOND), time.monotonic()
        while True:
            with body:
                data = body.whole(MAX_SNAPSHOT_BYTES)
            yield Captured(functools.partial(decode_picture, data, self.label))
            due = max(due + self.period, time.monotonic())
            if not self.live or stop.wait(due - time.monotonic()):
                return
            body = self._connect()

    def _takes_playlist(self, body: Body) -> bool:
        if b"#EXTM3U" in body.peek(16):
            first = body.whole(MAX_PROBED_BYTES), body.url
            self._playlist = Playlist(self._client.url, first, self._fetch, self.label)
        return self._playlist is not None

    def _fetch(self, address: str, start: int, length: int | None) -> tuple[bytes, str]:
        with Body(self._client, address, self._patience, None if length is None else start) as body:
            if length is None:
                return body.whole(MAX_SEGMENT_BYTES), body.url
            start = 0 if body.ranged else start
            return body.peek(min(start + length, MAX_SEGMENT_BYTES))[start:], body.url

    def _video(self, body: Body, stop: Event) -> Iterator[Captured]:
        backlog_until, self._backlog_until = self._backlog_until, -math.inf
        with contextlib.ExitStack() as opened:
            file: io.IOBase = body
            if not (self.live or body.ranged) and _has_index_last(body):
                shutil.copyfileobj(body, file := opened.enter_context(tempfile.TemporaryFile(buffering=0)))
                file.seek(0)
            try:
                container = opened.enter_context(self._open(file, "mpjpeg" if _is_multipart(body) else None))
                if self.live:
                    body.set_patience(self._options.stall_timeout + self._silence)
                frames = opened.enter_context(contextlib.closing(self._frames(container, stop)))
                in_bursts = self.live and container.format.name.startswith("mov")
                yield from paced(frames, stop, backlog_until) if in_bursts else frames
            except Unavailable:
                if not body.failure:
                    raise
        if body.failure and not stop.is_set():
            raise Unavailable(f"cannot read {self.label}: {body.failure}")


class _Recorded(io.RawIOBase):
    """Keeps what is read, so that finding out what a body is costs none of it."""

    def __init__(self, body: Body) -> None:
        self._body, self.data = body, bytearray()

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        self.data += (data := self._body.read(size))
        return data


def _is_multipart(body: Body) -> bool:
    return body.peek(16).lstrip().startswith(b"--")


def _has_index_last(body: Body) -> bool:
    """Such an MP4 is a finished file, and cannot be read without going back."""
    return body.peek(8)[4:] == b"ftyp" and b"moov" not in body.peek(HEAD_BYTES)
