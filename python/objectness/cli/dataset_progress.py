"""A progress bar on standard error, for commands that go through a data set."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


def track(items: Sequence[T], description: str) -> Iterable[T]:
    import rich.console
    import rich.progress

    return rich.progress.track(items, description, console=rich.console.Console(stderr=True))
