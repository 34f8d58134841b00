"""What every kind of evaluation is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from objectness._support.progress import Progress, unshown

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Request:
    dataset: Path
    proposer_options: dict[str, Any] = field(default_factory=dict)
    """Only those that the user gave."""
    split: str = "val"
    limit: int | None = None
    """The most photos, or clips, to use."""
    classes: Sequence[str] = ()
    without_classes: Sequence[str] = ()
    progress: Progress = unshown
    temporal: bool | None = None


Table = dict[str, dict[str, float]]
"""Figures by row and then by column. A count is an int."""


@dataclass(frozen=True)
class Report:
    summary: str
    tables: dict[str, Table]
    """By title."""
    draw: Callable[["Figure"], None]
    """Draws the plots on an empty Matplotlib figure."""
