"""`objectness stream` and `objectness run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from objectness.bus import DEFAULT_ENDPOINT
from objectness.cli.common_options import Draw, Insecure, Keys, Outputs, Overwrite, Temporal
from objectness.cli.progress import frame_progress
from objectness.cli.proposer_options import name_value_pairs, with_proposer_options
from objectness.errors import ObjectnessError
from objectness.logs import log

if TYPE_CHECKING:
    from objectness.pipeline.settings import MetricsSettings, Settings


@with_proposer_options
def stream(
    sources: Annotated[
        list[str],
        Argument(
            metavar="SOURCE...", help="Video or image files, folders or globs of images, URLs, cameras, or -."
        ),
    ],
    proposer_options: dict[str, Any],
    publish: Annotated[
        str | None,
        Option(metavar="ENDPOINT", help=f"Where to publish; with no --output, {DEFAULT_ENDPOINT}."),
    ] = None,
    output: Outputs = None,
    overwrite: Overwrite = False,
    draw: Draw = 10,
    name: Annotated[
        list[str] | None, Option(metavar="TEXT", help="The source's name; with several, once for each.")
    ] = None,
    temporal: Temporal = None,
    realtime: Annotated[bool, Option("--realtime", help="Play files at their own pace, as cameras.")] = False,
    loop: Annotated[bool, Option("--loop", help="Start files again at their end.")] = False,
    live: Annotated[
        bool | None, Option(help="Whether the newest frame wins. By default, for cameras and streams.")
    ] = None,
    fps: Annotated[float | None, Option(help="The rate of images, and of video without timestamps.")] = None,
    input_format: Annotated[
        str | None, Option("--format", help="FFmpeg's input format, such as v4l2.")
    ] = None,
    input_option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="An option for the input. Repeatable.")
    ] = None,
    stall_timeout: Annotated[float, Option(help="Seconds of silence before a stream is opened again.")] = 3,
    previews: Annotated[float, Option(help="JPEG previews a second to publish for each source.")] = 0,
    connect: Annotated[
        bool, Option("--connect", help="Connect to a proxy at --publish; do not bind.")
    ] = False,
    keys: Keys = None,
    insecure: Insecure = False,
    metrics: Annotated[str | None, Option(metavar="[HOST:]PORT", help="Serve Prometheus metrics.")] = None,
) -> None:
    """Propose boxes on video, for the bus or for files."""
    from objectness.pipeline.settings import OutputSettings, PublishSettings, Settings, SourceSettings

    if name and len(name) != len(sources):
        raise ObjectnessError(f"give --name once for each source: {len(name)} for {len(sources)}")
    key_folder = None if keys is None else str(keys)
    inputs = [
        SourceSettings(
            location=location,
            name=name[place] if name else None,
            realtime=realtime,
            loop=loop,
            live=live,
            temporal=temporal,
            fps=fps,
            format=input_format,
            input_options={**name_value_pairs(input_option or [], "--input-option")},
            stall_timeout=stall_timeout,
            keys=key_folder,
            insecure=insecure,
        )
        for place, location in enumerate(sources)
    ]
    bus = PublishSettings(
        endpoint=DEFAULT_ENDPOINT if publish is None else publish,
        connect=connect,
        previews=previews,
        keys=key_folder,
        insecure=insecure,
    )
    if output and publish is None and (previews or connect):
        raise ObjectnessError("with --output, --previews and --connect need --publish")
    _run(
        Settings(
            sources=inputs,
            proposer=proposer_options,
            publish=None if output and publish is None else bus,
            outputs=[OutputSettings(path=path, overwrite=overwrite, draw=draw) for path in output or []],
            metrics=None if metrics is None else _metrics(metrics, insecure),
        )
    )


def run(
    file: Annotated[Path, Argument(help="A pipeline file, in TOML.")],
    check: Annotated[bool, Option("--check", help="Only read the file, and list its sources.")] = False,
) -> None:
    """Run what a pipeline file describes."""
    from objectness.pipeline.assembly import source_names
    from objectness.pipeline.file import read_settings
    from objectness.redaction import redact

    settings = read_settings(file)
    if not check:
        _run(settings)
        return
    for name, source in zip(source_names(settings.sources), settings.sources, strict=True):
        print(f"{name}: {redact(source.location)}")


def _metrics(address: str, insecure: bool) -> "MetricsSettings":
    from objectness.pipeline.settings import MetricsSettings

    host, _, port = address.rpartition(":")
    if not (port.isdecimal() and len(port) <= 5 and 0 < int(port) < 65536):
        raise ObjectnessError("--metrics takes PORT or HOST:PORT")
    return MetricsSettings(port=int(port), host=host or "127.0.0.1", insecure=insecure)


def _run(settings: "Settings") -> None:
    from objectness.pipeline import Pipeline

    with Pipeline(settings) as pipeline:
        feeds = pipeline.feeds
        if pipeline.publisher is not None and any(feed.live for feed in feeds):
            log.info("publishing on %s", pipeline.publisher.endpoint)
        known = all(feed.source.length and not feed.endless for feed in feeds)
        total = sum(feed.source.length or 0 for feed in feeds) if known else None
        with frame_progress(total, shown=all(output.path != "-" for output in settings.outputs)) as show:
            pipeline.run(lambda: show(sum(feed.stats.frames + feed.stats.dropped for feed in feeds)))
    for feed in feeds:
        if feed.stats.dropped or feed.stats.damaged:
            counts = (feed.stats.frames, feed.stats.dropped, feed.stats.damaged)
            log.info("%s: %d frames done, %d dropped, %d damaged", feed.name, *counts)
