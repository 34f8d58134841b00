"""How long jobs report their progress, without knowing how it is shown."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

Progress: TypeAlias = Callable[[Sequence[Any], str], Iterable[Any]]
"""Wraps one pass over some items, and is given its name."""


def unshown(items: Sequence[Any], name: str) -> Iterable[Any]:
    return items
