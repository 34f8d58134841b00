"""The body of an HTTP answer, as a file."""

import contextlib
import http.client
import io
import re
import time

from objectness.sources.base import Unavailable
from objectness.sources.http import NETWORK_ERRORS, Client, cause

CHUNK_BYTES = 1 << 16
# Reading over this much is quicker than asking again.
SKIPPED_BYTES = 1 << 20


class Body(io.RawIOBase):
    """FFmpeg cannot pass an exception on, so a failure looks like the end and is kept in `failure`."""

    def __init__(self, client: Client, url: str, patience: float, start: int | None = None) -> None:
        self._client = client
        self._response: http.client.HTTPResponse | None = None
        self._response, self._socket = client.request(url, patience, start)
        self.url: str = self._response.url
        self.media_type = self._response.headers.get_content_type()
        whole = re.fullmatch(r"bytes \d+-\d+/(\d+)", self._response.headers.get("Content-Range", ""))
        self.ranged = bool(whole) and self._response.status == 206
        self.size = int(whole[1]) if whole else self._response.length
        self.failure: str | None = None
        self.longest_silence = 0.0
        self._patience, self._may_resume = patience, False
        self._held = bytearray()
        # Of the reader, and of the first byte held. A seek only takes effect at the next read.
        self._position = self._start = (start or 0) if self.ranged else 0

    def set_patience(self, seconds: float) -> None:
        self._patience = seconds
        with contextlib.suppress(OSError):
            self._socket.settimeout(seconds)

    def peek(self, count: int, seconds: float = float("inf")) -> bytes:
        """The next bytes: fewer if they end, or do not come within `seconds`."""
        deadline = time.monotonic() + seconds
        while len(self._held) < count and time.monotonic() < deadline and self._receive():
            pass
        return bytes(self._held[:count])

    def whole(self, most_bytes: int) -> bytes:
        data = self.peek(most_bytes + 1)
        if self.failure or len(data) > most_bytes:
            why = self.failure or f"it sends over {most_bytes >> 20} MiB"
            raise Unavailable(f"cannot read {self._client.label}: {why}")
        return data

    def prepend(self, data: bytes) -> None:
        self._held[:0] = data
        self._position = self._start = self._start - len(data)

    @property
    def ended(self) -> bool:
        return self._response is None

    def read(self, size: int = -1) -> bytes:
        if self._position != self._start:
            self._move()
        data = self.peek(1) and bytes(self._held[: size if size >= 0 else None])
        del self._held[: len(data)]
        self._position = self._start = self._start + len(data)
        return data

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self.ranged

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size or 0)[whence]
        return self._position

    def close(self) -> None:
        self._hang_up()
        super().close()

    def _move(self) -> None:
        ahead = self._position - self._start
        if 0 < ahead < SKIPPED_BYTES and len(self.peek(ahead)) == ahead:
            del self._held[:ahead]
        else:
            self._held.clear()
            self._hang_up()
            if self._position < (self.size or 0):
                self._resume(self._position)
        self._start = self._position

    def _resume(self, start: int) -> None:
        try:
            self._response, self._socket = self._client.request(self.url, self._patience, start)
        except Unavailable as error:
            self.failure = str(error).rpartition(": ")[2]
            return
        if self._response.status != 206:
            self.failure = "the server has stopped answering for ranges"
            self._hang_up()

    def _receive(self) -> bool:
        if self._response is None:
            return False
        asked, chunk = time.monotonic(), b""
        try:
            chunk = self._response.read1(CHUNK_BYTES)
        except NETWORK_ERRORS as error:
            self.failure = cause(error)
        self.longest_silence = max(self.longest_silence, time.monotonic() - asked)
        self._held += chunk
        if chunk:
            self._may_resume = self.ranged
            return True
        if self._response.length:
            self.failure = self.failure or "it breaks off before its stated length"
        self._hang_up()
        # Servers hang up on a slow reader.
        if self.failure and self._may_resume:
            self.failure, self._may_resume = None, False
            self._resume(self._start + len(self._held))
        return self._receive()

    def _hang_up(self) -> None:
        if self._response is not None:
            self._response.close()
            self._response = None
