"""The sending end of the bus: a file loses nothing, and a live source never waits.

One thread owns the socket. Every other thread hands it commands through a queue.
"""

import contextlib
import functools
import queue
import socket
import threading
import time
import uuid
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import zmq

from objectness._support.checks import instance
from objectness._support.names import check_name
from objectness._support.sockets import Port
from objectness.bus import DEFAULT_ENDPOINT, wire
from objectness.bus.channel import Channel
from objectness.bus.farewell import HURRIED_FLUSH_SECONDS, Farewell
from objectness.bus.options import PublishOptions
from objectness.bus.outbox import Outbox
from objectness.errors import ObjectnessError
from objectness.media.stills import encode_picture
from objectness.results.frame import Frame
from objectness.results.health import STALLED_SECONDS, Consumer

PREVIEW_SIDE = 640
EVENTS_A_TURN = 10_000
CLOSING_TICK_SECONDS = 0.02
SOCKET_OPTIONS = {
    zmq.MAXMSGSIZE: 1024,
    # A lost proxy takes its subscriptions with it.
    zmq.IMMEDIATE: 1,
    zmq.XPUB_VERBOSER: 1,
    zmq.RCVHWM: 0,
}


class Publisher:
    """Publishes frames, each source's from one thread at a time.

    `sources` names those to come, so that subscribers wait for them all. As a mapping it says whether each is
    live, or None if that is open. Any other is added with its first frame. `options` are the fields of
    `PublishOptions`.
    """

    def __init__(
        self,
        endpoint: str = DEFAULT_ENDPOINT,
        *,
        sources: Collection[str] | Mapping[str, bool | None] = (),
        **options: Any,
    ) -> None:
        given = PublishOptions(endpoint=endpoint, **options)
        if not isinstance(sources, Mapping):
            sources = dict.fromkeys([sources] if isinstance(sources, str) else sources)
        self._channels: dict[str, Channel] = {}
        for name, live in sources.items():
            self._add(name, live)
        self.run = uuid.uuid4().hex[:16]
        self._preview_seconds = 1 / given.previews if given.previews else None
        self._port = Port(
            zmq.XPUB,
            endpoint,
            bind=not given.connect,
            keys=given.keys,
            insecure=given.insecure,
            options=SOCKET_OPTIONS,
        )
        self.endpoint = self._port.endpoint
        """With the port that the system chose, if it was given as `*`."""
        self._outbox = Outbox(self.run, self.endpoint, self._offer)
        for channel in self._channels.values():
            self._outbox.add(channel)
        self._lossless = False
        self._farewell: Farewell | None = None
        self._commands = queue.SimpleQueue[Callable[[], None]]()
        self._bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)
        self._interrupted, self._closed = threading.Event(), threading.Event()
        threading.Thread(target=self._serve, name="objectness-bus", daemon=True).start()

    def __enter__(self) -> "Publisher":
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        """After an error, the sources are cut short rather than ended."""
        if kind is not None:
            self.interrupt()
        self.close()

    def settle(self, source: str, live: bool) -> None:
        self._command(self._outbox.settle, self._channels[source], live)

    def when_wanted(self, source: str, call: Callable[[str], None]) -> None:
        """Calls `call(source)` once, on the socket's thread, as soon as that file has a subscriber."""
        self._command(self._outbox.when_wanted, self._channels[source], functools.partial(call, source))

    def send(self, frame: Frame) -> bool:
        """A file's frame waits for a subscriber, and for room. False after `interrupt` or `close`."""
        if (channel := self._channels.get(instance("frame", frame, Frame).source)) is None:
            self._command(self._outbox.add, channel := self._add(frame.source, frame.live))
        if not (channel.open or self._interrupted.is_set()):
            raise ObjectnessError(f"{frame.source} has ended: give further frames another name")
        try:
            message = wire.from_frame(frame, self.run, channel.sequence, channel.event_count)
            size = wire.size_of(message)
        except (TypeError, ValueError, AttributeError) as error:
            raise ObjectnessError(f"a frame of {frame.source} cannot be published: {error}") from None
        if size > wire.MAX_MESSAGE_BYTES:
            raise ObjectnessError("a frame's boxes exceed the 16 MiB of a message: lower top_k")
        channel.event_count = message.event_count
        if not (frame.live or channel.wanted.is_set()):
            self.settle(frame.source, False)
            self._command(self._outbox.when_wanted, channel, channel.wanted.set)
            channel.wanted.wait()
        self._post(channel, message, self._preview(channel, frame))
        return not self._interrupted.is_set()

    def end(self, source: str, error: str | None = None) -> None:
        """Marks the end of a source. With an `error`, a file's subscribers raise it."""
        if (channel := self._channels.get(source)) is None:
            raise ObjectnessError(f"no frame of {source} has been sent")
        if channel.open:
            channel.open = False
            live = channel.live is not False and not channel.wanted.is_set()
            self._post(channel, wire.end(self.run, source, live, channel.sequence, error))

    def send_status(self, status: wire.Status) -> None:
        status.error = wire.short(status.error)
        status.consumers = [
            replace(each, name=wire.short(each.name) or "", error=wire.short(each.error))
            for each in status.consumers
        ]
        self._command(self._outbox.post_status, status)

    def health(self, source: str) -> Consumer:
        channel, now = self._channels[source], time.monotonic()
        return Consumer(
            "bus", "stalled" if now - (channel.held_since or now) > STALLED_SECONDS else "running"
        )

    def interrupt(self) -> None:
        """Makes every waiting call return, and `close` hurry. Any thread may call it."""
        self._interrupted.set()
        for channel in list(self._channels.values()):
            channel.wanted.set()
            channel.room.release()
        self._command(lambda: None)

    def close(self) -> None:
        """Ends the files, and waits until their subscribers are sure to get everything."""
        try:
            for channel in list(self._channels.values()):
                if channel.wanted.is_set():
                    self.end(channel.name)
            self._command(self._begin_farewell)
            self._closed.wait()
        finally:
            self.interrupt()
            self._closed.wait(5 * HURRIED_FLUSH_SECONDS)
        if loss := self._outbox.loss:
            self._outbox.loss = None
            raise ObjectnessError(loss)

    def _add(self, name: str, live: bool | None) -> Channel:
        if check_name(name) != name:
            raise ObjectnessError("a source's name must be in Unicode's composed form, NFC")
        if len(self._channels) >= wire.MAX_SOURCES:
            raise ObjectnessError(f"a publisher takes {wire.MAX_SOURCES} sources at most")
        channel = self._channels[name] = Channel(name, live)
        return channel

    def _post(
        self,
        channel: Channel,
        message: wire.FrameMessage | wire.End,
        preview: wire.PreviewMessage | None = None,
    ) -> None:
        # A live source's messages leave at once, so it waits here only if it outruns the socket's thread.
        if not self._interrupted.is_set() and channel.room.acquire() and not self._interrupted.is_set():
            channel.sequence += 1
            self._command(self._outbox.post, channel, message, preview)

    def _preview(self, channel: Channel, frame: Frame) -> wire.PreviewMessage | None:
        now, period = time.monotonic(), self._preview_seconds
        if period is None or frame.picture is None or now < channel.preview_due or not channel.previewed:
            return None
        channel.preview_due = max(channel.preview_due, now - period / 2) + period
        jpeg = encode_picture(frame.picture.to_ndarray(PREVIEW_SIDE), "jpeg")
        return wire.PreviewMessage(run=self.run, source=frame.source, index=frame.index, jpeg=jpeg)

    def _command(self, action: Callable[..., None], *arguments: object) -> None:
        self._commands.put(functools.partial(action, *arguments))
        # A full bell is ringing already, and a closed one has nobody to wake.
        with contextlib.suppress(OSError):
            self._ringer.send(b"!")

    # The rest runs on the socket's thread.

    def _serve(self) -> None:
        linger: float | None = None
        poller = zmq.Poller()
        poller.register(self._port.socket, zmq.POLLIN)
        poller.register(self._bell.fileno(), zmq.POLLIN)
        try:
            while linger is None:
                while not self._commands.empty():
                    self._commands.get()()
                pause = self._outbox.flush()
                if self._interrupted.is_set():
                    break
                if self._farewell is not None:
                    linger, pause = self._farewell.linger(), min(pause, CLOSING_TICK_SECONDS)
                self._listen(dict(poller.poll(0 if linger else 1 + int(1000 * pause))))
            self._outbox.stop()
        finally:
            self.interrupt()
            with self._bell, self._ringer:
                self._port.close(linger or HURRIED_FLUSH_SECONDS)
            self._closed.set()

    def _listen(self, ready: dict[Any, int]) -> None:
        if self._bell.fileno() in ready:
            self._bell.recv(4096)
        if self._port.socket in ready:
            with contextlib.suppress(zmq.Again):
                for _ in range(EVENTS_A_TURN):
                    self._outbox.hear(self._port.socket.recv(zmq.DONTWAIT))

    def _begin_farewell(self) -> None:
        self._farewell = self._farewell or Farewell(self._outbox, self.endpoint)

    def _offer(self, data: bytes, lossless: bool) -> bool:
        if lossless != self._lossless:
            self._lossless = lossless
            self._port.socket.set(zmq.XPUB_NODROP, lossless)
        try:
            self._port.socket.send(data, zmq.DONTWAIT)
        except zmq.Again:
            return False
        return True
