"""Frames that arrive over ZeroMQ, in the format of the `imagezmq` package."""

import functools
import math
import time
from collections.abc import Iterator
from threading import Event
from typing import Any

import msgspec
import numpy as np
import zmq

from objectness._support import sockets
from objectness.errors import ObjectnessError
from objectness.media.picture import Picture
from objectness.media.stills import decode_picture
from objectness.results.frame import Header
from objectness.sources.base import Captured, Source
from objectness.sources.options import SourceOptions

MAX_MESSAGE_BYTES = 1 << 27
QUEUED_FRAMES = 8
DTYPES = ("uint8", "uint16", "int16", "float32")


class Description(msgspec.Struct):
    """The JSON that precedes the pixels. Without a shape, they are an image file."""

    msg: Any = ""
    dtype: str = "uint8"
    shape: list[int] | None = None


class ImageZmq(Source):
    """`imagezmq://HOST:PORT` binds and replies, like an ImageHub; `imagezmq+sub://` connects to a sender."""

    live = reopens = True

    def __init__(self, location: str, options: SourceOptions) -> None:
        scheme, _, address = location.partition("://")
        self._endpoint = f"ipc://{address}" if address.startswith("/") else f"tcp://{address}"
        self._replies = scheme.lower() == "imagezmq"
        self._patience = options.stall_timeout
        self._port = sockets.Port(
            zmq.ROUTER if self._replies else zmq.SUB,
            self._endpoint,
            bind=self._replies,
            keys=options.keys,
            insecure=options.insecure,
            options={zmq.MAXMSGSIZE: MAX_MESSAGE_BYTES, zmq.RCVHWM: QUEUED_FRAMES},
        )
        self.label = location
        self.report_unused(options.input_options)
        if not self._replies:
            self._port.socket.subscribe(b"")

    def read(self, stop: Event) -> Iterator[Captured]:
        socket, sender, heard = self._port.socket, None, time.monotonic()
        while not stop.is_set():
            silent = time.monotonic() - heard > self._patience
            if not socket.poll(100):
                if silent and not self._replies:
                    # After an oversized message, ZeroMQ does not reconnect by itself.
                    self._port.reconnect()
                    sender, heard = sender and b"gone", time.monotonic()
                continue
            parts = socket.recv_multipart()
            previous, sender, heard = sender, parts[0] if self._replies else b"only", time.monotonic()
            if self._replies:
                socket.send_multipart([sender, b"", b"OK"])
                parts = parts[2:]
            captured = self._captured(parts)
            captured.discontinuity = previous is not None and (silent or sender != previous)
            yield captured

    def _captured(self, parts: list[bytes]) -> Captured:
        try:
            text, data = parts
            description = msgspec.json.decode(text, type=Description)
        except (ValueError, msgspec.DecodeError, RecursionError):
            return Captured(functools.partial(_refuse, "a message is not JSON followed by pixels"))
        header = Header(time.time_ns(), str(description.msg)[:200])
        if description.shape is None:
            return Captured(functools.partial(decode_picture, data, "a message"), header=header)
        return Captured(functools.partial(_raw_picture, description, data), header=header)

    def close(self) -> None:
        self._port.close()


def _raw_picture(description: Description, data: bytes) -> Picture:
    shape = description.shape or []
    if description.dtype not in DTYPES:
        return _refuse(f"pixels must be one of {', '.join(DTYPES)}, not {description.dtype!r:.20}")
    dtype = np.dtype(description.dtype)
    if len(shape) not in (2, 3) or min(shape) < 1 or math.prod(shape) * dtype.itemsize != len(data):
        return _refuse(f"{len(data)} bytes do not make a picture of shape {shape[:4]}")
    return Picture.of(np.frombuffer(data, dtype).reshape(shape), channel_order="bgr")


def _refuse(why: str) -> Picture:
    raise ObjectnessError(why)
