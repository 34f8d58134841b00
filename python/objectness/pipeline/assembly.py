"""Turning settings into feeds."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence

from objectness.bus.wire import MAX_SOURCES
from objectness.errors import ObjectnessError
from objectness.names import check_name
from objectness.pipeline.feed import Feed, proposer_for
from objectness.pipeline.settings import Settings, SourceSettings
from objectness.pipeline.workers import Workers
from objectness.proposer import Proposer
from objectness.sources import SourceOptions, default_name, open_source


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


def build_feeds(settings: Settings, workers: Workers) -> list[Feed]:
    """Checks every source, and touches no network. Sources with the same options share a proposer."""
    if not 1 <= len(settings.sources) <= MAX_SOURCES:
        raise ObjectnessError(
            f"a pipeline takes 1 to {MAX_SOURCES} sources, not {len(settings.sources)}; "
            "a folder or a quoted glob of images counts as one"
        )
    if sum(source.location == "-" for source in settings.sources) > 1:
        raise ObjectnessError("standard input can be only one source")
    proposers: dict[str, Proposer] = {}
    feeds = []
    with contextlib.ExitStack() as on_failure:
        for given, name in zip(settings.sources, source_names(settings.sources), strict=True):
            source = open_source(given.location, _options(given))
            on_failure.callback(source.close)
            options = settings.proposer | given.proposer
            if (key := repr(options)) not in proposers:
                alone_and_live = len(settings.sources) == 1 and (source.live or given.realtime)
                proposers[key] = proposer_for(options, alone_and_live=alone_and_live)
            feed = Feed(
                source,
                name,
                proposers[key],
                workers,
                temporal=given.temporal,
                realtime=given.realtime,
                loop=given.loop,
            )
            feeds.append(feed)
        on_failure.pop_all()
    return feeds


def _options(given: SourceSettings) -> SourceOptions:
    return SourceOptions(
        live=given.live,
        format=given.format,
        options=given.input_options,
        fps=given.fps,
        stall_timeout=given.stall_timeout,
        keys=given.keys,
        insecure=given.insecure,
    )
