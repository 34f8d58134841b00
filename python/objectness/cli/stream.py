"""`objectness stream` and `objectness run`."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from objectness._support.logs import log
from objectness.bus import DEFAULT_ENDPOINT
from objectness.bus.options import PublishOptions
from objectness.cli.common_options import OutputPaths
from objectness.cli.flags import PROPOSER, PUBLISH, SOURCE, WRITE, with_flags
from objectness.cli.process import DAMAGED
from objectness.cli.progress import frame_progress
from objectness.errors import ObjectnessError
from objectness.sinks.options import DRAWN_PROPOSALS, OutputOptions

if TYPE_CHECKING:
    from objectness.pipeline.settings import MetricsOptions, Settings

WINDOW_SECONDS = 0.01


@with_flags(proposer_options=PROPOSER, reading=SOURCE, publishing=PUBLISH, writing=WRITE)
def stream(
    sources: Annotated[
        list[str],
        Argument(
            metavar="SOURCE...", help="Video or image files, folders or globs of images, URLs, cameras, or -."
        ),
    ],
    proposer_options: dict[str, Any],
    reading: dict[str, Any],
    publishing: dict[str, Any],
    writing: dict[str, Any],
    publish: Annotated[
        str | None,
        Option(metavar="ENDPOINT", help=f"Where to publish; with no --output, {DEFAULT_ENDPOINT}."),
    ] = None,
    output: OutputPaths = None,
    name: Annotated[
        list[str] | None, Option(metavar="TEXT", help="The source's name; with several, once for each.")
    ] = None,
    metrics: Annotated[str | None, Option(metavar="[HOST:]PORT", help="Serve Prometheus metrics.")] = None,
    show: Annotated[bool, Option("--show", help="Open a window for each source; Q closes them.")] = False,
) -> None:
    """Find objects in video, for the bus or for files."""
    from objectness.pipeline.settings import Settings, SourceSettings

    if name and len(name) != len(sources):
        raise ObjectnessError(f"give --name once for each source: {len(name)} for {len(sources)}")
    bus = PublishOptions(endpoint=DEFAULT_ENDPOINT if publish is None else publish, **publishing)
    is_unpublished = (output or show) and publish is None
    if is_unpublished and (bus.previews or bus.connect):
        raise ObjectnessError("with --output or --show, --previews and --connect need --publish")
    run_pipeline(
        Settings(
            sources=[
                SourceSettings(location=location, name=name[place] if name else None, **reading)
                for place, location in enumerate(sources)
            ],
            proposer=proposer_options,
            publish=None if is_unpublished else bus,
            outputs=[OutputOptions(path=path, **writing) for path in output or []],
            metrics=None if metrics is None else _metrics(metrics, bus.insecure),
            show=show,
        ),
        writing.get("draw"),
    )


def run(
    file: Annotated[Path, Argument(help="A pipeline file, in TOML.")],
    check: Annotated[bool, Option("--check", help="Only read the file, and list its sources.")] = False,
) -> None:
    """Run what a pipeline file describes."""
    from objectness._support.redaction import redact
    from objectness.pipeline.assembly import source_names
    from objectness.pipeline.file import read_settings

    settings = read_settings(file)
    if not check:
        run_pipeline(settings)
        return
    for name, source in zip(source_names(settings.sources), settings.sources, strict=True):
        print(f"{name}: {redact(source.location)}")


def _metrics(address: str, insecure: bool) -> "MetricsOptions":
    from objectness.pipeline.settings import MetricsOptions

    host, _, port = address.rpartition(":")
    if not (port.isdecimal() and len(port) <= 5 and 0 < int(port) < 65536):
        raise ObjectnessError("--metrics takes PORT or HOST:PORT")
    return MetricsOptions(port=int(port), insecure=insecure, **{"host": host} if host else {})


def run_pipeline(settings: "Settings", shown_proposals: int | None = None) -> None:
    from objectness.pipeline.runner import TICK_SECONDS, Pipeline
    from objectness.viewer.window import Windows

    if shown_proposals is None and not settings.finds_objects:
        shown_proposals = DRAWN_PROPOSALS
    windows = Windows(shown_proposals) if settings.show else None
    # A file that is only watched plays at its own pace.
    for source in settings.sources if windows and not (settings.outputs or settings.publish) else ():
        source.realtime = True
    with (
        windows or contextlib.nullcontext(),
        Pipeline(settings, windows.put if windows else None) as pipeline,
    ):
        feeds = pipeline.feeds
        if pipeline.publisher is not None and any(feed.live is not False for feed in feeds):
            log.info("publishing on %s", pipeline.publisher.endpoint)
        known = all(feed.source.length and not feed.options.loop for feed in feeds)
        total = sum(feed.source.length or 0 for feed in feeds) if known else None
        with frame_progress(total, shown=all(output.path != "-" for output in settings.outputs)) as show:

            def tick() -> None:
                show(sum(feed.stats.frames + feed.stats.dropped for feed in feeds))
                if windows and not windows.show():
                    pipeline.stop()

            pipeline.run(tick, WINDOW_SECONDS if windows else TICK_SECONDS)
    for feed in feeds:
        if feed.stats.dropped or feed.stats.damaged:
            counts = (feed.stats.frames, feed.stats.dropped, feed.stats.damaged)
            log.info("%s: %d frames done, %d dropped, %d damaged", feed.name, *counts)
    if any(feed.damage and not feed.source.live for feed in feeds):
        raise Exit(DAMAGED)
