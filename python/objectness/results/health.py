"""How one consumer of a source is doing."""

from dataclasses import dataclass
from typing import Literal

STALLED_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class Consumer:
    name: str
    """An output's path, or `bus`."""
    state: Literal["running", "stalled", "failed"]
    dropped: int = 0
    """Frames of this source that it alone has lost."""
    error: str | None = None
