"""`objectness demo`."""

import itertools
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from objectness.bus.options import PublishOptions
from objectness.cli.flags import PROPOSER, WRITE, with_flags
from objectness.cli.progress import frame_progress
from objectness.sinks.options import DRAWN_PROPOSALS, OutputOptions

if TYPE_CHECKING:
    from objectness.pipeline.runner import Pipeline


@with_flags(proposer_options=PROPOSER, writing=WRITE)
def demo(
    proposer_options: dict[str, Any],
    writing: dict[str, Any],
    video: Annotated[str | None, Argument(help="Your own clip, in place of the generated scene.")] = None,
    publish: Annotated[
        str, Option(metavar="ENDPOINT", help="Where to publish; * is any free port.")
    ] = "tcp://127.0.0.1:*",
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="By default a new objectness-demo.mp4.")
    ] = None,
) -> None:
    """Run a clip through the bus, and draw its objects on a video."""
    from objectness.cli.demo_scene import ZONES, write_scene
    from objectness.pipeline.runner import Pipeline
    from objectness.pipeline.settings import Settings, SourceSettings
    from objectness.proposing.proposer import DEFAULT_METHOD

    drawn = OutputOptions(path=output or _unused_name("overwrite" in writing), **writing)
    with tempfile.TemporaryDirectory() as scratch:
        zones = (
            ZONES
            if video is None and proposer_options.get("method", DEFAULT_METHOD) == DEFAULT_METHOD
            else {}
        )
        if video is None:
            write_scene(Path(video := f"{scratch}/demo.mp4"))
        settings = Settings(
            sources=[SourceSettings(location=video, zones=zones)],
            proposer=proposer_options,
            publish=PublishOptions(endpoint=publish),
            outputs=[drawn],
        )
        with Pipeline(settings) as pipeline:
            frames, boxes, events, seconds = _run_and_subscribe(pipeline)
    stats = pipeline.feeds[0].stats
    proposing, drawing = (1000 * s / stats.frames for s in (stats.propose + stats.track, stats.deliver))
    print(f"{frames} frames and {boxes} boxes crossed the bus, at {frames / seconds:.0f} frames a second")
    print(f"Proposing took {proposing:.2f} ms a frame; drawing and encoding, {drawing:.2f} ms")
    if events:
        print("Events:", ", ".join(f"{count} {kind}" for kind, count in events.items()))
    count = DRAWN_PROPOSALS if drawn.draw is None and not settings.finds_objects else drawn.draw
    shown = "its objects" if count is None else f"each frame's best {count} boxes"
    print(f"Wrote {drawn.path}, with {shown}")


def _unused_name(overwrite: bool) -> str:
    names = (f"objectness-demo{f'-{number}' if number > 1 else ''}.mp4" for number in itertools.count(1))
    return next(name for name in names if overwrite or not Path(name).exists())


def _run_and_subscribe(pipeline: "Pipeline") -> tuple[int, int, Counter[str], float]:
    """The frames, boxes and events that the subscriber got, and the seconds that it took."""
    from objectness.bus.subscriber import Subscriber

    assert pipeline.publisher is not None
    frames, boxes, events = 0, 0, Counter[str]()
    started = time.time()

    def receive(patience: float | None = 0) -> None:
        nonlocal frames, boxes, started
        while (frame := subscriber.poll(patience)) is not None:
            started = started if frames else frame.arrival
            frames, boxes = frames + 1, boxes + len(frame.proposals)
            events.update(event.kind for event in frame.events)
        show(frames)

    with (
        Subscriber(pipeline.publisher.endpoint) as subscriber,
        frame_progress(pipeline.feeds[0].source.length) as show,
    ):
        pipeline.run(receive)
        receive(None)
    return frames, boxes, events, time.time() - started
