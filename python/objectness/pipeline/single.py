"""One source, iterated by the caller."""

import contextlib
import os
from collections.abc import Generator, Mapping
from typing import Any

from objectness.checks import check_flags, positive_number
from objectness.errors import ObjectnessError
from objectness.frame import Frame
from objectness.names import check_name
from objectness.pipeline.feed import Feed, proposer_for
from objectness.pipeline.workers import Workers
from objectness.proposer import DEFAULT_METHOD, Proposer
from objectness.sources import SourceOptions, default_name, open_source


def stream(
    source: str | os.PathLike[str],
    method: str | Proposer = DEFAULT_METHOD,
    top_k: int | None = None,
    *,
    name: str | None = None,
    temporal: bool | None = None,
    realtime: bool = False,
    loop: bool = False,
    live: bool | None = None,
    timeout: float | None = None,
    threads: int | None = None,
    fps: float | None = None,
    format: str | None = None,
    input_options: Mapping[str, Any] | None = None,
    stall_timeout: float = SourceOptions.stall_timeout,
    keys: str | os.PathLike[str] | None = None,
    insecure: bool = False,
    **proposer_options: Any,
) -> Generator[Frame, None, None]:
    """Yields a source's frames with their proposals: all of a file's, and the newest of a live source's.

    Args:
        source: a video or image file, a folder or glob of images, a URL, a camera, or `-`.
        method: a method's name, or a `Proposer` to use as it is.
        top_k: the most boxes a frame.
        name: becomes `frame.source`.
        temporal: whether boxes are tracked and get ids. None means for `ranked` on video.
        realtime: plays a file at its own pace, as a camera.
        loop: starts a file again at its end.
        live: whether the newest frame wins. None tells from the source.
        timeout: the longest wait for a frame before an error. None waits for a camera for ever.
        threads: the threads to propose on. None means every core.
        fps: the frame rate of images, and of video without timestamps.
        format, input_options: FFmpeg's input format and its options.
        stall_timeout: seconds of silence after which a network stream is opened again.
        keys, insecure: for `imagezmq://` beyond this machine.
        proposer_options: the other arguments of `Proposer`.
    """
    timeout = None if timeout is None else positive_number("timeout", timeout, 1e9)
    if top_k is not None:
        proposer_options["top_k"] = top_k
    if isinstance(method, Proposer) and proposer_options:
        raise ObjectnessError(f"give {', '.join(proposer_options)} to the Proposer, not to stream")
    check_flags(temporal=temporal, realtime=realtime, loop=loop)
    workers = Workers(threads)
    options = SourceOptions(
        live=live,
        format=format,
        options={} if input_options is None else input_options,
        fps=fps,
        stall_timeout=stall_timeout,
        keys=keys,
        insecure=insecure,
    )
    opened = open_source(source, options)
    try:
        if not isinstance(method, Proposer):
            proposer_options |= {"method": method, "threads": threads}
            method = proposer_for(proposer_options, alone_and_live=opened.live or realtime)
        name = default_name(source) if name is None else check_name(name)
        feed = Feed(opened, name, method, workers, temporal=temporal, realtime=realtime, loop=loop)
    except BaseException:
        opened.close()
        raise
    return _frames(feed, workers, timeout)


def _frames(feed: Feed, workers: Workers, timeout: float | None) -> Generator[Frame, None, None]:
    with contextlib.closing(workers):
        yield from feed.frames(timeout)
