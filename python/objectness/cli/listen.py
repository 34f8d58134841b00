"""`objectness listen` and `objectness status`."""

import contextlib
import itertools
import queue
import sys
import threading
import time
from typing import Annotated

from typer import Option

from objectness.bus import DEFAULT_ENDPOINT
from objectness.cli.common_options import Draw, Endpoint, Keys, Outputs, Overwrite, Sources
from objectness.errors import ObjectnessError


def listen(
    endpoint: Endpoint = DEFAULT_ENDPOINT,
    source: Sources = None,
    count: Annotated[int | None, Option(min=1, help="Stop after this many frames.")] = None,
    timeout: Annotated[float | None, Option(help="Fail after this many seconds without a frame.")] = None,
    output: Outputs = None,
    overwrite: Overwrite = False,
    draw: Draw = 10,
    watch: Annotated[
        bool, Option("--watch", help="Only look: a file does not wait for this listener.")
    ] = False,
    keys: Keys = None,
) -> None:
    """Print the bus's frames as JSON Lines, or write them to files."""
    from objectness.bus.subscriber import Subscriber
    from objectness.sinks import Output, check_distinct

    paths = output or ["-"]
    check_distinct(paths)
    outputs = [
        Output(path, overwrite=overwrite, draw=draw, sources=source or (), has_pixels=False) for path in paths
    ]
    with contextlib.ExitStack() as stack:
        subscriber = stack.enter_context(
            Subscriber(endpoint, source or None, timeout, keys=keys, watch=watch)
        )
        for each in outputs:
            stack.enter_context(each)
        finished = queue.SimpleQueue[BaseException | None]()

        def copy() -> None:
            try:
                for frame in itertools.islice(subscriber, min(count or sys.maxsize, sys.maxsize)):
                    for each in outputs:
                        each.write(frame)
                finished.put(None)
            except BaseException as error:
                finished.put(error)

        # Signals interrupt the main thread, where they could cut a row group or a chunk in two.
        threading.Thread(target=copy, name="objectness-listen", daemon=True).start()
        if failure := finished.get():
            raise failure


def status(
    endpoint: Endpoint = DEFAULT_ENDPOINT,
    source: Sources = None,
    count: Annotated[int | None, Option(min=1, help="Stop after this many lines.")] = None,
    timeout: Annotated[float | None, Option(help="Fail after this many seconds without a status.")] = None,
    keys: Keys = None,
) -> None:
    """Print each source's health once a second, as JSON Lines."""
    import msgspec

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
