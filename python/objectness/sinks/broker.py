"""A connection to an MQTT broker that outlives the broker's restarts."""

import ssl
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urlsplit

from objectness._support.logs import Throttle, log
from objectness._support.redaction import redact
from objectness.errors import CONTROL, ObjectnessError, require_extra
from objectness.results.events import MAX_OWED_EVENTS

require_extra("mqtt", "paho")

from paho.mqtt.client import Client  # noqa: E402
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode  # noqa: E402
from paho.mqtt.reasoncodes import ReasonCode  # noqa: E402

PORTS = {"mqtt": 1883, "mqtts": 8883}
DEFAULT_PREFIX = "objectness"
KEEPALIVE_SECONDS, LONGEST_RETRY_SECONDS, GOODBYE_SECONDS = 10, 2, 0.5
LOGIN_REFUSALS = ("Bad user name or password", "Not authorized")


class Broker:
    """paho's thread keeps the connection, and sends again what the broker has not acknowledged.

    `on_fresh_start` is called on that thread whenever the broker, or Home Assistant, may have forgotten its
    state.
    """

    def __init__(self, address: str, birth_topic: str, on_fresh_start: Callable[[], None]) -> None:
        self.name = redact(address)
        try:
            url = urlsplit(address)
            self._host, self._port = (
                (url.hostname or "").encode("idna").decode(),
                url.port or PORTS[url.scheme],
            )
        except ValueError:
            self._host = ""
        if not self._host or "@" in url.path or url.query or url.fragment:
            raise ObjectnessError(
                f"{self.name} must be mqtt://[USER:PASSWORD@]HOST[:PORT][/PREFIX], "
                "with any / ? or # in the password percent-encoded"
            )
        self.prefix = unquote(url.path).strip("/") or DEFAULT_PREFIX
        if set(self.prefix) & set("+#{") or self.prefix.startswith("$") or CONTROL.search(self.prefix):
            raise ObjectnessError(f"the prefix of {self.name} cannot hold + # or {{, or begin with $")
        self.error: str | None = "it has not answered yet"
        """None while connected."""
        self.refused = False
        """Whether the login has been refused, and has never worked."""
        self._has_connected = self._closing = False
        self._birth_topic, self._on_fresh_start = birth_topic, on_fresh_start
        self._status = f"{self.prefix}/status"
        self._unacknowledged = 0
        self._changed = threading.Condition()
        self._warnings = Throttle(60)
        client = self._client = Client(CallbackAPIVersion.VERSION2, f"objectness-{uuid.uuid4().hex[:12]}")
        if url.username:
            client.username_pw_set(unquote(url.username), url.password and unquote(url.password))
        if url.scheme == "mqtts":
            client.tls_set_context(ssl.create_default_context())
        client.will_set(self._status, "offline", qos=1, retain=True)
        client.max_queued_messages_set(MAX_OWED_EVENTS)
        client.reconnect_delay_set(1, LONGEST_RETRY_SECONDS)
        client.on_connect, client.on_connect_fail = (
            self._connected,
            lambda *_: self._lost("it cannot be reached"),
        )
        client.on_disconnect = lambda *_: self._lost(self.error or "the connection was lost")
        client.on_subscribe = self._subscribed
        client.on_publish = lambda *_: self._count(-1)
        client.on_message = lambda _, __, message: (
            self._on_fresh_start() if message.payload == b"online" else None
        )

    def open(self) -> None:
        self._client.connect_async(self._host, self._port, KEEPALIVE_SECONDS)
        self._client.loop_start()

    def send(self, topic: str, payload: bytes | str, *, retain: bool = False) -> bool:
        """At least once. False if too many messages are waiting."""
        self._count(+1)
        full = self._client.publish(topic, payload, 1, retain).rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE
        self._count(-full)
        return not full

    def flush(self, patience: float, leaving: int = 0) -> bool:
        """Waits until it is connected and all but `leaving` messages have arrived, for as long as some do."""
        with self._changed:
            fewest, deadline = self._unacknowledged, time.monotonic() + patience
            while self.error or self._unacknowledged > leaving:
                if self._unacknowledged < fewest:
                    fewest, deadline = self._unacknowledged, time.monotonic() + patience
                if self.refused or self._closing or not self._changed.wait(deadline - time.monotonic()):
                    return False
        return True

    def interrupt(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()

    def close(self, patience: float) -> bool:
        """Whether everything has arrived."""
        self._closing = False
        self.send(self._status, "offline", retain=True)
        delivered = self.flush(patience)
        self.interrupt()
        # Its thread ends by itself. Waiting for that could mean waiting for a host that is down.
        self._client.disconnect()
        with self._changed:
            # Unless the goodbye is sent before the process ends, the broker publishes the last will too.
            self._changed.wait_for(lambda: self.error, GOODBYE_SECONDS * delivered)
        return delivered

    def _count(self, change: int) -> None:
        with self._changed:
            self._unacknowledged += change
            self._changed.notify_all()

    def _connected(self, client: Client, _: Any, flags: Any, reason: ReasonCode, properties: Any) -> None:
        if reason.is_failure:
            self.refused = str(reason) in LOGIN_REFUSALS and not self._has_connected
            self._lost(f"it refused the connection: {str(reason).lower()}")
            return
        if self._has_connected:
            log.info("%s: connected again", self.name)
        self.refused, self._has_connected = False, True
        client.subscribe(self._birth_topic)

    def _subscribed(self, *_: Any) -> None:
        # By now paho has sent again what was under way, which must not come after the present state.
        self.send(self._status, "online", retain=True)
        self.error = None
        self._on_fresh_start()

    def _lost(self, why: str) -> None:
        self.error = why
        self._count(0)
        if not (self._closing or self.refused):
            self._warnings.warn(f"{self.name}: {why}; trying again until it is back")
