"""`objectness listen` and `objectness status`."""

import itertools
import queue
import sys
import threading
import time
from typing import Annotated, Any

from typer import Option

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
    outputs = Outputs(options, sources=source or (), has_pixels=False)
    with Subscriber(endpoint, source or None, timeout, keys=keys, watch=watch) as subscriber, outputs:
        finished = queue.SimpleQueue[BaseException | None]()

        def copy() -> None:
            try:
                for frame in itertools.islice(subscriber, min(count or sys.maxsize, sys.maxsize)):
                    outputs.write(frame)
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
