"""Many publishers behind one endpoint, on an XSUB and an XPUB socket.

`zmq.proxy` has one setting for good: either a stalled subscriber stops every camera, or a slow one loses
frames of files. This loop, like a publisher, waits for subscribers only while a file is passing.
"""

import contextlib
import os
import threading
import time

import msgspec
import zmq

from objectness._support.logs import Throttle
from objectness._support.sockets import Port
from objectness.bus import wire
from objectness.bus.outbox import PASS_OVER_SECONDS

TICK_MILLISECONDS = 100
RETRY_MILLISECONDS = 5
# How long after a file's last frame it still counts as passing, unless it has ended.
FILE_SECONDS = 10
MESSAGES_A_TURN = 256
MAX_NAMES = 10 * wire.MAX_SOURCES


class _Origin(msgspec.Struct):
    type: str
    run: str
    source: str
    live: bool


class Proxy:
    def __init__(
        self,
        collect: str,
        publish: str,
        *,
        keys: str | os.PathLike[str] | None = None,
        insecure: bool = False,
    ) -> None:
        with contextlib.ExitStack() as ports:

            def bind(kind: int, endpoint: str, longest: int) -> Port:
                # Subscriptions are messages too, and past a mark they would be dropped in silence.
                options = {zmq.MAXMSGSIZE: longest, zmq.SNDHWM if kind == zmq.XSUB else zmq.RCVHWM: 0}
                port = Port(kind, endpoint, bind=True, keys=keys, insecure=insecure, options=options)
                ports.callback(port.close)
                return port

            upstream, downstream = (
                bind(zmq.XSUB, collect, wire.MAX_MESSAGE_BYTES),
                bind(zmq.XPUB, publish, 1024),
            )
            self._ports = ports.pop_all()
        self.collects_on, self.publishes_on = upstream.endpoint, downstream.endpoint
        self._publishers, self._subscribers = upstream.socket, downstream.socket
        self._read_origin = msgspec.msgpack.Decoder(_Origin).decode
        self._files: dict[str, float] = {}
        """Until when each file counts as passing."""
        self._runs: dict[str, tuple[str, str]] = {}
        """By source, the run before the latest and the latest."""
        self._lossless = False
        self._blocked_since: float | None = None
        self._cameras_until = 0.0
        self._warnings = Throttle(60)
        self._stop = threading.Event()

    def __enter__(self) -> "Proxy":
        return self

    def __exit__(self, *exception: object) -> None:
        self._ports.close()

    def run(self) -> None:
        """Until `stop`."""
        poller = zmq.Poller()
        for socket in (self._publishers, self._subscribers):
            poller.register(socket, zmq.POLLIN)
        while not self._stop.is_set():
            poller.poll(TICK_MILLISECONDS)
            self._pass_subscriptions()
            now = time.monotonic()
            self._files = {name: until for name, until in self._files.items() if until > now}
            with contextlib.suppress(zmq.Again):
                for _ in range(MESSAGES_A_TURN):
                    self._forward(self._publishers.recv(zmq.DONTWAIT))

    def stop(self) -> None:
        """Any thread may call it."""
        self._stop.set()

    def _pass_subscriptions(self) -> None:
        for _ in range(MESSAGES_A_TURN):
            if not self._subscribers.poll(0):
                return
            self._publishers.send(self._subscribers.recv())

    def _forward(self, data: bytes) -> None:
        origin = self._origin(data)
        file = origin if origin and not origin.live else None
        if origin and origin.live:
            self._cameras_until = time.monotonic() + FILE_SECONDS
        while not self._stop.is_set() and not self._offer(data, lossless=bool(file or self._files)):
            if not (file or (origin and origin.type == "end")):
                break
            self._subscribers.poll(RETRY_MILLISECONDS)
            self._pass_subscriptions()
        if file and file.type == "end":
            self._files.pop(file.source, None)
        elif file:
            self._files[file.source] = time.monotonic() + FILE_SECONDS

    def _offer(self, data: bytes, *, lossless: bool) -> bool:
        now = time.monotonic()
        if lossless and now - (self._blocked_since or now) > PASS_OVER_SECONDS and now < self._cameras_until:
            self._warnings.warn("a subscriber has stalled, and is passed over so that the cameras can go on")
            lossless = False
        if self._lossless != lossless:
            self._lossless = lossless
            self._subscribers.set(zmq.XPUB_NODROP, lossless)
        try:
            self._subscribers.send(data, zmq.DONTWAIT)
        except zmq.Again:
            self._blocked_since = self._blocked_since or now
            return False
        # Messages that the full subscriber does not want get through all along.
        if data.startswith(wire.FRAMES) or not lossless:
            self._blocked_since = None
        return True

    def _origin(self, data: bytes) -> _Origin | None:
        """Of a frame or an end marker. What cannot be read goes on, for subscribers to count."""
        if not data.startswith(wire.FRAMES):
            return None
        try:
            origin = self._read_origin(memoryview(data)[data.find(wire.TERMINATOR) + 1 :])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return None
        earlier, latest = self._runs.get(origin.source, ("", ""))
        if origin.run != latest:
            if origin.run == earlier:
                self._warnings.warn(
                    f"two publishers have a source named {origin.source!r:.130}: give each a --name"
                )
            if len(self._runs) >= MAX_NAMES:
                self._runs.clear()
            self._runs[origin.source] = latest, origin.run
        return origin
