"""HTTP Live Streaming. FFmpeg's reader skips a lost segment in silence, and replays old ones on reopening."""

import io
import time
from collections.abc import Callable, Iterator
from threading import Event
from typing import Any
from urllib.parse import urljoin

import m3u8

from objectness.errors import ObjectnessError
from objectness.sources.base import Unavailable

Fetch = Callable[[str, int, int | None], tuple[bytes, str]]
"""From an address, the first byte and the length if it is a part: the bytes, and where they were found."""
MAX_SEGMENT_BYTES = 1 << 30
POLL_SECONDS = 0.25
TRIES = 2


class Playlist:
    """Keeps its place between connections, so that no segment is given twice."""

    def __init__(self, entry: str, first: tuple[bytes, str], fetch: Fetch, label: str) -> None:
        """`first` is what `fetch` has given for the address `entry`."""
        self._entry, self._fetch, self._label = entry, fetch, label
        self._enter(first)
        self.finite = bool(self._listed.is_endlist)
        self._next: int | None = None
        self._key: tuple[str, bytes] | None = None

    def runs(self, stop: Event, patience: float) -> Iterator["Run"]:
        """The segments, in runs that each make one file. `patience` is how late a live one may be."""
        if self.finite:
            self._next = self._first
        else:
            # A server that has restarted may name its variants anew.
            if self._next is not None:
                self._enter(self._fetch(self._entry, 0, None))
            # The newest segment, at the start or if the numbers have begun again.
            if self._next is None or self._next > self._end:
                self._next = max(self._first, self._end - 1)
        while (segment := self._await_segment(stop, patience)) is not None:
            yield Run(self._pieces(segment, stop, patience))

    @property
    def addresses(self) -> list[str]:
        return [urljoin(self._base, uri) for uri in self._listed.files if uri]

    @property
    def _first(self) -> int:
        return int(self._listed.media_sequence or 0)

    @property
    def _end(self) -> int:
        return self._first + len(self._listed.segments)

    def _await_segment(self, stop: Event, patience: float) -> Any:
        assert self._next is not None
        deadline = time.monotonic() + patience + 2 * (self._listed.target_duration or 0)
        while self._next >= self._end:
            if self._listed.is_endlist or stop.wait(POLL_SECONDS):
                return None
            if time.monotonic() > deadline:
                raise Unavailable(f"cannot read {self._label}: its playlist has stopped growing")
            self._reload()
        self._next = max(self._next, self._first)
        return self._listed.segments[self._next - self._first]

    def _pieces(self, first: Any, stop: Event, patience: float) -> Iterator[bytes]:
        """An empty one stands for a loss."""
        if (opening := first.init_section) is not None:
            yield self._part(opening.uri, opening.byterange, 0)
        segment = first
        while segment is not None and segment.init_section == opening and not stop.is_set():
            assert self._next is not None
            data = self._download(segment, self._next)
            expected = self._next = self._next + 1
            yield data
            segment = self._await_segment(stop, patience)
            if self._next > expected:
                yield b""
            if segment is not None and segment.discontinuity:
                return

    def _download(self, segment: Any, number: int) -> bytes:
        """Empty if it is lost."""
        for _ in range(TRIES):
            try:
                return self._decrypted(
                    self._part(segment.uri, segment.byterange, number), segment.key, number
                )
            except (Unavailable, ValueError):
                continue
        return b""

    def _part(self, uri: str, byterange: str | None, number: int) -> bytes:
        length, _, start = (byterange or "").partition("@")
        offset = int(start or 0)
        # Without a start, it follows the segment before.
        while length and not start and number > self._first:
            number -= 1
            before, _, start = (self._listed.segments[number - self._first].byterange or "0@0").partition("@")
            offset += int(before) + int(start or 0)
        return self._fetch(urljoin(self._base, uri), offset, int(length) if length else None)[0]

    def _decrypted(self, data: bytes, key: Any, number: int) -> bytes:
        if key is None or key.method == "NONE":
            return data
        if key.method != "AES-128":
            raise ObjectnessError(f"{self._label} is encrypted with {key.method!r:.20}: only AES-128 is read")
        from Cryptodome.Cipher import AES
        from Cryptodome.Util.Padding import unpad

        if self._key is None or self._key[0] != key.uri:
            self._key = key.uri, self._part(key.uri, None, 0)
        vector = (int(key.iv, 16) if key.iv else number).to_bytes(AES.block_size, "big")
        return unpad(AES.new(self._key[1], AES.MODE_CBC, vector).decrypt(data), AES.block_size)

    def _enter(self, fetched: tuple[bytes, str]) -> None:
        self._parse(*fetched)
        self._address = self._base
        if self._listed.is_variant and self._listed.playlists:
            self._address = urljoin(self._base, max(self._listed.playlists, key=_quality).uri)
            self._reload()

    def _reload(self) -> None:
        self._parse(*self._fetch(self._address, 0, None))

    def _parse(self, text: bytes, base: str) -> None:
        try:
            self._listed, self._base = m3u8.loads(text.decode("utf-8-sig")), base
        except Exception:  # A malformed line surfaces as any error of the parser.
            raise Unavailable(f"{self._label} is not a valid HLS playlist") from None


class Run(io.RawIOBase):
    """Segments end to end. FFmpeg cannot pass an exception on, so it is kept in `failure`."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._piece = pieces, io.BytesIO()
        self.failure: ObjectnessError | None = None
        self.empty = True
        self._losses = 0

    def lost_segments(self) -> int:
        return self._losses

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        while not (data := self._piece.read(size)):
            try:
                self._piece = io.BytesIO(piece := next(self._pieces))
                self._losses += not piece
            except StopIteration:
                return b""
            except ObjectnessError as error:
                self.failure = error
        self.empty = False
        return data


def _quality(variant: Any) -> tuple[int, int]:
    width, height = variant.stream_info.resolution or (0, 0)
    return width * height, variant.stream_info.bandwidth or 0
