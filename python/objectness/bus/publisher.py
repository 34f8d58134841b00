"""The sending end of the bus: a file loses nothing, and a live source never waits."""

import os
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import zmq

from objectness.bus import DEFAULT_ENDPOINT, wire
from objectness.bus.audience import Audience
from objectness.bus.sockets import Port
from objectness.checks import number
from objectness.errors import ObjectnessError
from objectness.frame import Frame
from objectness.logs import log
from objectness.names import check_name
from objectness.stills import encode_picture

PREVIEW_SIDE = 640
MAX_PREVIEWS = 1000
SERVICE_SECONDS = 0.02
# Subscribers that were started first try to connect every 0.1 to 0.2 s. A file lets them all in.
GATHER_SECONDS = 0.25
# When a publisher hangs up, a subscriber whose queue is full loses what is still in the system's buffer.
# So a file's publisher stays until the unread messages fit in any reader's queue.
SAFELY_UNREAD = 800
REMINDER_SECONDS = 60.0
FAREWELL_SECONDS = 0.5
FLUSH_SECONDS = 30.0
HURRIED_FLUSH_SECONDS = 0.1


@dataclass(slots=True)
class _Channel:
    frames: bytes
    watch: bytes
    preview: bytes
    live: bool
    ended: bool = False
    sequence: int = 0
    preview_due: float = 0


class Publisher:
    """Publishes the frames of the sources named, each from one thread at a time.

    `sources` says of each name whether it is live. `previews` is the most JPEG previews a second for
    each source. With `connect`, the publisher connects to a proxy instead of binding.
    """

    def __init__(
        self,
        endpoint: str = DEFAULT_ENDPOINT,
        *,
        sources: Mapping[str, bool],
        previews: float = 0,
        connect: bool = False,
        keys: str | os.PathLike[str] | None = None,
        insecure: bool = False,
    ) -> None:
        previews = number("previews", previews, 0, MAX_PREVIEWS)
        if any(check_name(name) != name for name in sources):
            raise ObjectnessError("a source's name must be in Unicode's composed form, NFC")
        self.run = uuid.uuid4().hex[:16]
        self._channels = {
            name: _Channel(
                wire.topic(wire.FRAMES, name),
                wire.topic(wire.WATCH, name),
                wire.topic(wire.PREVIEW, name),
                live,
            )
            for name, live in sources.items()
        }
        self._preview_seconds = 1 / previews if previews else None
        self._audience = Audience(self.run)
        self._serial = 0
        self._reminder_due = 0.0
        # IMMEDIATE makes a lost proxy take its subscriptions with it.
        options = {zmq.MAXMSGSIZE: 1024, zmq.IMMEDIATE: 1}
        self._port = Port(zmq.XPUB, endpoint, bind=not connect, keys=keys, insecure=insecure, options=options)
        self._socket = self._port.socket
        self.endpoint = self._port.endpoint
        """With the port that the system chose, if it was given as `*`."""
        self._gathered = time.monotonic() + GATHER_SECONDS
        self._choose_delivery()
        self._lock = threading.Lock()
        self._interrupted = threading.Event()
        self._server = threading.Thread(target=self._serve, name="objectness-bus", daemon=True)
        self._server.start()

    def __enter__(self) -> "Publisher":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def ready(self, source: str) -> bool:
        """Whether `send` would start at once, rather than wait for a subscriber."""
        channel = self._channels[source]
        with self._lock:
            return channel.live or self._has_reader(channel)

    def send(self, frame: Frame) -> bool:
        """False if the frame was not sent: a live one behind a file's full queue, or after `interrupt`."""
        channel = self._channels[frame.source]
        if channel.live != frame.live:
            with self._lock:
                channel.live = frame.live
                self._choose_delivery()
        while not channel.live and not channel.sequence and not self.ready(frame.source):
            if self._interrupted.wait(SERVICE_SECONDS):
                return False
        if self._preview_seconds is not None:
            self._send_preview(channel, frame, self._preview_seconds)
        return self._deliver(
            channel, lambda: wire.from_frame(frame, self.run, channel.sequence, self._serial)
        )

    def end(self, source: str, error: str | None = None) -> None:
        """Marks the end of a source. With an `error`, a file's subscribers raise it."""
        channel = self._channels[source]
        self._deliver(channel, lambda: self._end_marker(source, error))

    def send_status(self, status: wire.Status) -> None:
        status.error = _short(status.error)
        with self._lock:
            if not self._interrupted.is_set():
                self._offer(wire.topic(wire.STATUS, status.source) + wire.encode(status))

    def interrupt(self) -> None:
        """Makes every waiting call return, and `close` hurry. Any thread may call it."""
        self._interrupted.set()

    def close(self) -> None:
        """If every source has ended, first waits until the files' subscribers are sure to get everything."""
        files = [channel for channel in self._channels.values() if not channel.live]
        linger = HURRIED_FLUSH_SECONDS
        try:
            if files and all(channel.ended for channel in self._channels.values()):
                self._await_readers(files)
                if not (self._only_watchers_remain(files) or self._interrupted.is_set()):
                    linger = FLUSH_SECONDS
        finally:
            self.interrupt()
            self._server.join()
            with self._lock:
                for name, channel in self._channels.items():
                    # A live source is left open, since its subscribers wait for a restart.
                    if not (channel.live or channel.ended or self._socket.closed):
                        self._offer(channel.frames + wire.encode(self._end_marker(name, "it was stopped")))
                self._port.close(linger)

    def _deliver(self, channel: _Channel, compose: Callable[[], wire.FrameMessage | wire.End]) -> bool:
        while not self._interrupted.is_set():
            with self._lock:
                if self._socket.closed:
                    break
                if channel.live or self._has_reader(channel):
                    message = compose()
                    body = wire.encode(message)
                    if len(body) + len(channel.frames) > wire.MAX_MESSAGE_BYTES:
                        raise ObjectnessError("a frame's boxes exceed the 16 MiB of a message: lower top_k")
                    sent = self._offer(channel.frames + body)
                    is_end = isinstance(message, wire.End)
                    if sent or (channel.live and not is_end):
                        if self._audience.wants(channel.watch):
                            self._offer(channel.watch + body)
                        channel.sequence += 1
                        if is_end:
                            channel.ended = True
                            self._choose_delivery()
                        return sent
            time.sleep(SERVICE_SECONDS / 2)
        return False

    def _offer(self, data: bytes) -> bool:
        try:
            self._socket.send(data, zmq.DONTWAIT)
        except zmq.Again:
            return False
        self._serial += 1
        return True

    def _choose_delivery(self) -> None:
        # For the whole socket: after one dropped message, ZeroMQ passes that subscriber over in silence.
        lossless = any(not (channel.live or channel.ended) for channel in self._channels.values())
        self._socket.set(zmq.XPUB_NODROP, lossless)

    def _has_reader(self, channel: _Channel) -> bool:
        if time.monotonic() < self._gathered:
            return False
        wanted = self._audience.wants(channel.frames)
        if not wanted and time.monotonic() >= self._reminder_due:
            log.info("waiting for a subscriber, such as `objectness listen %s`", self.endpoint)
            self._reminder_due = time.monotonic() + REMINDER_SECONDS
        return wanted

    def _end_marker(self, source: str, error: str | None) -> wire.End:
        channel = self._channels[source]
        remaining = sum(not other.ended for other in self._channels.values() if other is not channel)
        return wire.End(
            run=self.run,
            source=source,
            live=channel.live,
            sequence=channel.sequence,
            remaining=remaining,
            error=_short(error),
        )

    def _send_preview(self, channel: _Channel, frame: Frame, period: float) -> None:
        now = time.monotonic()
        with self._lock:
            if (
                frame.picture is None
                or now < channel.preview_due
                or not self._audience.wants(channel.preview)
            ):
                return
        channel.preview_due = max(channel.preview_due, now - period / 2) + period
        jpeg = encode_picture(frame.picture.to_ndarray(PREVIEW_SIDE), "jpeg")
        message = wire.PreviewMessage(run=self.run, source=frame.source, index=frame.index, jpeg=jpeg)
        with self._lock:
            if not self._interrupted.is_set():
                self._offer(channel.preview + wire.encode(message))

    def _serve(self) -> None:
        """Follows subscriptions, and tells each subscriber on its own topic that we are still here."""
        hello_due = 0.0
        while not self._interrupted.wait(SERVICE_SECONDS):
            with self._lock:
                greet = time.monotonic() >= hello_due
                for _ in range(10_000):
                    if not self._socket.poll(0):
                        break
                    greet |= self._audience.update(self._socket.recv(), self._serial)
                if greet and self._audience.greeted:
                    hello_due = time.monotonic() + wire.HELLO_SECONDS
                    sources = [wire.Announced(name, c.live, c.ended) for name, c in self._channels.items()]
                    body = wire.encode(wire.Hello(run=self.run, serial=self._serial, sources=sources))
                    for topic in self._audience.greeted:
                        self._offer(topic + body)

    def _await_readers(self, files: list[_Channel]) -> None:
        needed = self._serial - SAFELY_UNREAD
        # Over ipc://, a client that sends no receipts gets a while to finish and leave.
        patience = time.monotonic() + (FLUSH_SECONDS if self.endpoint.startswith("ipc") and needed > 0 else 0)
        while not self._interrupted.is_set():
            with self._lock:
                if self._audience.read_up_to:
                    if min(self._audience.read_up_to.values()) >= needed:
                        return
                elif time.monotonic() >= patience or not any(self._audience.wants(c.frames) for c in files):
                    return
            time.sleep(SERVICE_SECONDS)

    def _only_watchers_remain(self, files: list[_Channel]) -> bool:
        """Flushing waits for every peer, so it is skipped if it could wait only for a stalled watcher."""
        deadline = time.monotonic() + FAREWELL_SECONDS
        while time.monotonic() < deadline:
            with self._lock:
                if len(self._audience.greeted) == len(self._audience.read_up_to):
                    return False
                if not any(self._audience.wants(channel.frames) for channel in files):
                    return True
            time.sleep(SERVICE_SECONDS)
        return False


def _short(error: str | None) -> str | None:
    """A path in an error can be long, and need not be valid UTF-8."""
    return error and error[:1000].encode(errors="replace").decode()
