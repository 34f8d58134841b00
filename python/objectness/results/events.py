"""What happens to objects. docs/using/objects.md says when each kind is given."""

from collections.abc import Sequence
from dataclasses import dataclass

MAX_OWED_EVENTS = 10_000
"""How many of a source's events are kept for a consumer that is behind."""


@dataclass(frozen=True, slots=True)
class Event:
    kind: str
    """`appeared`, `left`, `entered`, `exited`, `crossed` or `stopped`."""
    id: int
    """The object's, as in `frame.objects.ids`."""
    time: float
    """That of the frame in which it happened."""
    xyxy: tuple[float, float, float, float]
    """Where the object was last seen."""
    zone: str | None = None
    direction: str | None = None
    """Of a crossing: `rightward` or `leftward`, looking from the line's first point to its second."""
    label: str | None = None


def joined(earlier: Sequence[Event], later: Sequence[Event]) -> list[Event]:
    """The events of a frame that takes over from dropped ones."""
    return [*earlier, *later][-MAX_OWED_EVENTS:]
