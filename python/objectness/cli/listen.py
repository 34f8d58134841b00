"""`objectness listen` and `objectness status`."""

import itertools
import sys
import time
from concurrent.futures import wait
from typing import Annotated, Any

import msgspec
from typer import Option

from objectness._support.threads import in_background
from objectness.bus import DEFAULT_ENDPOINT
from objectness.cli.common_options import Endpoint, Keys, OutputPaths, Sources
from objectness.cli.flags import WRITE, with_flags
from objectness.errors import ObjectnessError


@with_flags(writing=WRITE)
def listen(
    writing: dict[str, Any],
    endpoint: Endpoint = DEFAULT_ENDPOINT,
    source: Sources = None,
    count: Annotated[int | None, Option(min=1, help="Stop after this many frames.")] = None,
    timeout: Annotated[float | None, Option(help="Fail after this many seconds without a frame.")] = None,
    output: OutputPaths = None,
    watch: Annotated[
        bool, Option("--watch", help="Only look: a file does not wait for this listener.")
    ] = False,
    keys: Keys = None,
) -> None:
    """Print the bus's frames as JSON Lines, or write them to files."""
    from objectness.bus.subscriber import Subscriber
    from objectness.sinks.options import OutputOptions
    from objectness.sinks.outputs import Outputs

    options = [OutputOptions(path=path, **writing) for path in output or ["-"]]
    outputs = Outputs(options, sources=dict.fromkeys(source or ()), has_pixels=False)
    subscriber = Subscriber(endpoint, source or None, timeout, keys=keys, watch=watch, on_end=outputs.finish)

    def copy() -> None:
        for frame in itertools.islice(subscriber, min(count or sys.maxsize, sys.maxsize)):
            outputs.write(frame)

    reported: dict[str, object] = {}
    with subscriber, outputs:
        # Signals interrupt the main thread, where they could cut a row group or a chunk in two.
        copying = in_background(copy)
        while wait([copying], 0.1).not_done:
            outputs.check_any_works()
            for name, latest in subscriber.status.items():
                if reported.get(name) is not latest:
                    reported[name] = latest
                    outputs.report(msgspec.to_builtins(latest))
        copying.result()


def status(
    endpoint: Endpoint = DEFAULT_ENDPOINT,
    source: Sources = None,
    count: Annotated[int | None, Option(min=1, help="Stop after this many lines.")] = None,
    timeout: Annotated[float | None, Option(help="Fail after this many seconds without a status.")] = None,
    keys: Keys = None,
) -> None:
    """Print each source's health once a second, as JSON Lines."""
    from objectness.bus.subscriber import Subscriber

    shown: dict[str, object] = {}
    lines, heard = 0, time.monotonic()
    with Subscriber(endpoint, source or None, timeout, keys=keys, watch=True) as subscriber:
        while not subscriber.closed:
            subscriber.poll(0.1)
            for name, latest in subscriber.status.items():
                if shown.get(name) is not latest:
                    print(msgspec.json.encode(latest).decode(), flush=True)
                    shown[name], lines, heard = latest, lines + 1, time.monotonic()
                    if lines == count:
                        return
            if timeout is not None and time.monotonic() - heard > timeout:
                raise ObjectnessError(f"{endpoint}: no status came in {timeout:g} s")
