"""One source, iterated by the caller."""

import contextlib
import inspect
from collections.abc import Generator
from typing import Any

from objectness._support.checks import positive_number
from objectness._support.names import check_name
from objectness._support.options import declared
from objectness.errors import ObjectnessError
from objectness.pipeline.assembly import proposer_maker
from objectness.pipeline.feed import Feed
from objectness.pipeline.workers import Workers
from objectness.proposing.proposer import DEFAULT_METHOD, Proposer
from objectness.results.frame import Frame
from objectness.sources import Location, SourceOptions, default_name, open_source


def stream(
    source: Location,
    method: str | Proposer = DEFAULT_METHOD,
    top_k: int | None = None,
    *,
    timeout: float | None = None,
    threads: int | None = None,
    **options: Any,
) -> Generator[Frame, None, None]:
    """Yields a source's frames with their objects and proposals: all of a file's, and the newest of a live
    source's.

    Args:
        source: a video or image file, a folder or glob of images, a URL, a camera, `-`, a `cv2.VideoCapture`,
            or an iterable of RGB arrays.
        method: a method's name, or a `Proposer` to use as it is.
        top_k: the most boxes a frame.
        timeout: the longest wait for a frame before an error. None waits for a camera for ever.
        threads: the threads to propose on. None means every core.
        options: the fields of `SourceOptions`, and the other arguments of `Proposer`.
    """
    timeout = None if timeout is None else positive_number("timeout", timeout, 1e9)
    reading = SourceOptions(
        **{name: options.pop(name) for name in SourceOptions.__struct_fields__ if name in options}
    )
    options |= {} if top_k is None else {"top_k": top_k}
    if isinstance(method, Proposer) and options:
        raise ObjectnessError(f"give {', '.join(options)} to the Proposer, not to stream")
    workers = Workers(threads)
    given = method if isinstance(method, Proposer) else options | {"method": method, "threads": threads}
    with contextlib.ExitStack() as on_failure:
        opened = on_failure.enter_context(contextlib.closing(open_source(source, reading)))
        name = default_name(source) if reading.name is None else check_name(reading.name)
        feed = Feed(opened, name, reading, proposer_maker(given, alone=True))
        on_failure.pop_all()
    return _frames(feed, workers, timeout)


def _frames(feed: Feed, workers: Workers, timeout: float | None) -> Generator[Frame, None, None]:
    with contextlib.closing(workers):
        yield from feed.frames(workers, timeout)


def _with_source_options(signature: inspect.Signature) -> inspect.Signature:
    """So that `help` and editors list them."""
    *own, rest = signature.parameters.values()
    added = [
        inspect.Parameter(s.name, inspect.Parameter.KEYWORD_ONLY, default=s.default)
        for s in declared(SourceOptions)
    ]
    return signature.replace(parameters=[*own, *added, rest])


stream.__signature__ = _with_source_options(inspect.signature(stream))  # type: ignore[attr-defined]
