"""Turning settings into feeds."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from objectness._support.names import check_name
from objectness.bus.wire import MAX_SOURCES
from objectness.errors import ObjectnessError
from objectness.pipeline.feed import Feed
from objectness.pipeline.settings import Settings, SourceSettings
from objectness.proposing.proposer import Proposer
from objectness.sources import default_name, open_source


def source_names(sources: Sequence[SourceSettings]) -> list[str]:
    """The names given, and for the rest their default names, numbered where they would repeat."""
    taken: set[str] = set()
    given = [None if source.name is None else check_name(source.name) for source in sources]
    for name in filter(None, given):
        if name in taken:
            raise ObjectnessError(f"two sources are named {name}")
        taken.add(name)

    def unused(stem: str) -> str:
        numbered: Iterator[str] = (f"{stem}-{number}" for number in itertools.count(2))
        name = next(name for name in itertools.chain([stem], numbered) if name not in taken)
        taken.add(name)
        return name

    return [name or unused(default_name(s.location)) for name, s in zip(given, sources, strict=True)]


def proposer_maker(given: Proposer | Mapping[str, Any], *, alone: bool = False) -> Callable[[bool], Proposer]:
    """Checks a proposer's arguments now, and gives the proposer once it is known whether its source is live.

    Only a lone camera spreads one frame over the cores. Otherwise they work on separate frames.
    """
    if isinstance(given, Proposer):
        return lambda live: given
    plain = Proposer(**{**given, "threads": 1})
    return lambda live: Proposer(**{**given, "model": plain.model}) if live and alone else plain


def build_feeds(settings: Settings) -> list[Feed]:
    """Checks every source, and touches no network. Sources with the same options share a proposer."""
    if not 1 <= len(settings.sources) <= MAX_SOURCES:
        raise ObjectnessError(
            f"a pipeline takes 1 to {MAX_SOURCES} sources, not {len(settings.sources)}; "
            "a folder or a quoted glob of images counts as one"
        )
    if sum(source.location == "-" for source in settings.sources) > 1:
        raise ObjectnessError("standard input can be only one source")
    proposers: dict[str, Callable[[bool], Proposer]] = {}
    feeds = []
    with contextlib.ExitStack() as on_failure:
        for given, name in zip(settings.sources, source_names(settings.sources), strict=True):
            source = open_source(given.location, given)
            on_failure.callback(source.close)
            options = settings.proposer | given.proposer
            if (key := repr(options)) not in proposers:
                proposers[key] = proposer_maker(options, alone=len(settings.sources) == 1)
            feeds.append(Feed(source, name, given, proposers[key], spares_cameras=True))
        on_failure.pop_all()
    return feeds
