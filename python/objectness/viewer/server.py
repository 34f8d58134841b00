"""The page's files, and a stream of server-sent events that brings it up to date."""

import contextlib
import functools
import re
import socketserver
import threading
import time
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib import resources
from typing import Any

import msgspec

from objectness.errors import ObjectnessError
from objectness.viewer.wall import Shot, Wall

FILES = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
# Another site's name can be made to lead to loopback. Any port passes, for the sake of SSH tunnels.
OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
SHOT_SECONDS = 1 / 30
HEALTH_SECONDS = 0.5


class _Server(socketserver.ThreadingTCPServer):
    """Not http.server's, which looks up its own address in DNS."""

    allow_reuse_address = daemon_threads = True


class _Handler(BaseHTTPRequestHandler):
    timeout = 10
    disable_nagle_algorithm = True

    def __init__(self, wall: Wall, *arguments: Any) -> None:
        self._wall = wall
        # A tab that closes is no fault.
        with contextlib.suppress(ConnectionError):
            super().__init__(*arguments)

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if not OWN_HOST.fullmatch(self.headers.get("Host", "")):
            self.send_error(HTTPStatus.FORBIDDEN, "Open this page as localhost")
        elif path == "/events":
            self._begin("text/event-stream")
            self._send_events()
        elif path in FILES:
            name, kind = FILES[path]
            self._begin(kind)
            self.wfile.write(resources.files("objectness.viewer").joinpath(name).read_bytes())
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def log_message(self, format: str, *arguments: Any) -> None:
        """Requests are not worth a line each."""

    def _begin(self, kind: str) -> None:
        self.send_response(HTTPStatus.OK)
        for name, value in {"Content-Type": f"{kind}; charset=utf-8", **HEADERS}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_events(self) -> None:
        """Only ever the newest of each source, so a slow browser skips rather than lags."""
        sent: dict[str, Shot] = {}
        health_due = 0.0
        while True:
            shots = self._wall.shots()
            if time.monotonic() >= health_due or shots.keys() - sent.keys():
                health_due = time.monotonic() + HEALTH_SECONDS
                self._send_event(b"health", self._wall.health())
            for name, shot in shots.items():
                if sent.get(name) is not shot:
                    self._send_event(b"shot", shot.record)
            sent = shots
            time.sleep(SHOT_SECONDS)

    def _send_event(self, kind: bytes, record: dict[str, Any]) -> None:
        self.wfile.write(b"event: %s\ndata: %s\n\n" % (kind, msgspec.json.encode(record)))


@contextlib.contextmanager
def serving(wall: Wall, port: int) -> Iterator[str]:
    """Gives the page's address."""
    try:
        server = _Server(("127.0.0.1", port), functools.partial(_Handler, wall))
    except OSError as error:
        raise ObjectnessError(f"cannot serve on port {port}: {error.strerror}; choose a --port") from None
    with server:
        threading.Thread(
            target=server.serve_forever, args=(0.1,), name="objectness-view", daemon=True
        ).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/"
        finally:
            server.shutdown()
