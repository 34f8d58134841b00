"""The MQTT topics of one source, and the discovery messages from which Home Assistant makes it a device."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

from objectness import __version__

DISCOVERY = "homeassistant"
BIRTH = f"{DISCOVERY}/status"
EVENT_KINDS = ["appeared", "left", "entered", "exited", "crossed", "stopped"]


class Topics(NamedTuple):
    prefix: str
    source: str

    def of(self, *levels: str) -> str:
        return "/".join([self.prefix, *map(_level, (self.source, *levels))])

    def discovery(self, zones: Iterable[str]) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each entity's topic and configuration."""
        device = _identifier(self.of())
        shared = {
            "availability": [{"topic": f"{self.prefix}/status"}, {"topic": self.of("status")}],
            "availability_mode": "all",
            "device": {
                "identifiers": [device],
                "name": self.source,
                "model": "objectness",
                "sw_version": __version__,
            },
            "origin": {"name": "objectness", "sw_version": __version__},
        }
        count = {"state_class": "measurement"}
        any_at_all = {"value_template": "{{ 'ON' if value | int(0) > 0 else 'OFF' }}"}
        entities: list[tuple[str, str, tuple[str, ...], dict[str, Any]]] = [
            ("event", "Events", ("events",), {"event_types": EVENT_KINDS}),
            ("sensor", "Objects", ("objects",), count),
            ("binary_sensor", "Motion", ("moving",), any_at_all | {"device_class": "motion"}),
        ]
        for zone in zones:
            entities.append(("sensor", f"Objects in {zone}", ("zones", zone), count))
            entities.append(
                (
                    "binary_sensor",
                    f"{zone} occupied",
                    ("zones", zone),
                    any_at_all | {"device_class": "occupancy"},
                )
            )
        for component, name, levels, own in entities:
            entity = _identifier("/".join(levels))
            yield (
                f"{DISCOVERY}/{component}/{device}/{entity}/config",
                {
                    "name": name,
                    "unique_id": f"{device}_{component}_{entity}",
                    "state_topic": self.of(*levels),
                    **own,
                    **shared,
                },
            )


def _level(name: str) -> str:
    """A name stays one level of a topic, and no wildcard. Brokers refuse Unicode's noncharacters too."""
    return "".join(quote(sign, "") if sign in "/+#%" or not sign.isprintable() else sign for sign in name)


def _identifier(text: str) -> str:
    """Home Assistant takes ASCII letters, digits, _ and -. The hash keeps names apart that lose the
    difference."""
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', text)[:60]}_{hashlib.sha256(text.encode()).hexdigest()[:8]}"
