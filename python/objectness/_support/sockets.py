"""Binding and connecting ZeroMQ sockets safely."""

import contextlib
import ipaddress
import os
import re
import socket as os_socket
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import zmq

from objectness._support.checks import check_flags, instance
from objectness._support.logs import Throttle
from objectness._support.redaction import redact
from objectness.errors import ObjectnessError

if TYPE_CHECKING:
    from zmq.auth.thread import ThreadAuthenticator

DOMAIN = "objectness"
TCP = re.compile(r"tcp://(\*|[\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5}|\*)")
# A peer that loses power says no goodbye. ZeroMQ's own heartbeats can abort a process whose queue is full.
KEEP_ALIVE = {
    zmq.TCP_KEEPALIVE: 1,
    zmq.TCP_KEEPALIVE_IDLE: 2,
    zmq.TCP_KEEPALIVE_INTVL: 1,
    zmq.TCP_KEEPALIVE_CNT: 5,
}
# Keep-alive probes wait while data is unacknowledged, and the system would try that for 15 minutes.
UNANSWERED_MILLISECONDS = 20_000


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host == "localhost"


def is_local(endpoint: str) -> bool:
    """Whether only this machine can reach the endpoint. Raises if it is not one."""
    if endpoint.startswith("ipc://") and endpoint.isprintable() and endpoint != "ipc://":
        return True
    parts = TCP.fullmatch(endpoint)
    if not parts or (parts[2] != "*" and int(parts[2]) > 65535):
        raise ObjectnessError(f"an endpoint is tcp://HOST:PORT or ipc://PATH, not {redact(endpoint)}")
    return is_loopback(parts[1])


class Port:
    """One socket, bound or connected, with its own context and its keys."""

    def __init__(
        self,
        kind: int,
        endpoint: str,
        *,
        bind: bool,
        keys: str | os.PathLike[str] | None = None,
        insecure: bool = False,
        options: Mapping[zmq.SocketOption, int] | None = None,
        monitor: int = 0,
    ) -> None:
        """`monitor` is a mask of the events to report on `self.events`."""
        check_flags(insecure=insecure)
        exposed = not is_local(instance("endpoint", endpoint, str)) and (bind or kind == zmq.XPUB)
        if exposed and keys is None and not insecure:
            raise ObjectnessError(
                f"{endpoint} is open to other machines: give --keys (see `objectness keys`) or --insecure"
            )
        self.endpoint = endpoint
        self.context = zmq.Context()
        self.socket: zmq.Socket[bytes] = self.context.socket(kind)
        self.events: zmq.Socket[bytes] | None = None
        self._authenticator: ThreadAuthenticator | None = None
        try:
            for option, value in {
                zmq.LINGER: 0,
                zmq.IPV6: "[" in endpoint,
                **KEEP_ALIVE,
                zmq.TCP_MAXRT: UNANSWERED_MILLISECONDS * (not is_local(endpoint)),
                **(options or {}),
            }.items():
                self.socket.set(option, value)
            if keys is not None:
                self._secure(keys, bind)
            if monitor:
                self._monitor(monitor)
            if bind:
                self._bind()
            else:
                self.socket.connect(endpoint)
        except BaseException as error:
            self.close()
            if isinstance(error, zmq.ZMQError):
                verb = "bind" if bind else "connect to"
                raise ObjectnessError(f"cannot {verb} {endpoint}: {zmq.strerror(error.errno or 0)}") from None
            raise

    def reconnect(self) -> None:
        with contextlib.suppress(zmq.ZMQError):
            self.socket.disconnect(self.endpoint)
        self.socket.connect(self.endpoint)

    def close(self, linger: float = 0) -> None:
        """Gives unsent messages up to `linger` seconds."""
        if self.context.closed:
            return
        if self.events is not None:
            self.socket.disable_monitor()
            self.events.close(0)
        self.socket.close(round(1000 * linger))
        if self._authenticator is not None:
            self._authenticator.stop()
        self.context.term()

    def _bind(self) -> None:
        if self.endpoint.startswith("ipc://"):
            _check_free(self.endpoint)
        self.socket.bind(self.endpoint.replace("tcp://localhost:", "tcp://127.0.0.1:"))
        self.endpoint = self.socket.get_string(zmq.LAST_ENDPOINT)

    def _monitor(self, events: int) -> None:
        self.socket.monitor("inproc://events", events)
        self.events = self.context.socket(zmq.PAIR)
        # A full queue of events would block ZeroMQ's own thread.
        self.events.set(zmq.RCVHWM, 0)
        self.events.connect("inproc://events")

    def _secure(self, folder: str | os.PathLike[str], bind: bool) -> None:
        from zmq.auth.thread import ThreadAuthenticator

        from objectness._support.keys import load_keys

        keys = load_keys(folder)
        self.socket.curve_publickey, self.socket.curve_secretkey = keys.public, keys.secret
        if not bind:
            if len(keys.trusted) > 1:
                raise ObjectnessError(f"{folder} trusts several keys: connecting needs a client's folder")
            (self.socket.curve_serverkey,) = keys.trusted
            return
        # Without an authenticator, CURVE admits any client key.
        self._authenticator = ThreadAuthenticator(self.context)
        self._authenticator.start()
        self._authenticator.configure_curve_callback(DOMAIN, _AllowList(keys.trusted))
        self.socket.zap_domain = DOMAIN.encode()
        self.socket.curve_server = True


class _AllowList:
    def __init__(self, trusted: frozenset[bytes]) -> None:
        self._trusted = trusted
        self._warnings = Throttle()

    def callback(self, domain: str, key: bytes) -> bool:
        if key not in self._trusted:
            self._warnings.warn("refused a client whose key is not in trusted/")
        return key in self._trusted


def _check_free(endpoint: str) -> None:
    """ZeroMQ would delete whatever is at an ipc:// path, be it a file or another publisher's socket."""
    path = Path(endpoint.removeprefix("ipc://"))
    if not os.path.lexists(path):
        return
    if not path.is_socket():
        raise ObjectnessError(f"cannot bind {endpoint}: a file that is not a socket is there")
    with os_socket.socket(os_socket.AF_UNIX) as probe:
        probe.settimeout(0.5)
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            return
        except OSError as error:
            raise ObjectnessError(f"cannot bind {endpoint}: {error.strerror or 'it is in use'}") from None
    raise ObjectnessError(f"cannot bind {endpoint}: Address already in use")
