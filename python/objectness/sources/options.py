"""How a source is read and followed. `stream()`, the command line and pipeline files all take these."""

from typing import Annotated, Any

from msgspec import Meta, field

from objectness._support.options import Insecure, Keys, Options, Text
from objectness.results.zones import checked_zones

DEFAULT_FPS = 30.0
Rate = Annotated[float, Meta(gt=0, le=1e6)]


class SourceOptions(Options, kw_only=True):
    name: Text | None = None
    """Becomes `frame.source`."""
    realtime: Annotated[bool, Meta(description="Play files at their own pace, as cameras.")] = False
    loop: Annotated[bool, Meta(description="Start files again at their end.")] = False
    live: Annotated[
        bool | None, Meta(description="Whether the newest frame wins. By default, for cameras and streams.")
    ] = None
    temporal: Annotated[
        bool | None, Meta(description="Track boxes and give them ids. By default, for ranked on video.")
    ] = None
    fps: Annotated[
        Rate | None,
        Meta(description=f"The rate of images ({DEFAULT_FPS:g} unless set), and of untimed video."),
    ] = None
    max_fps: Annotated[Rate | None, Meta(description="Analyse at most this many frames a second.")] = None
    format: Annotated[str, Meta(min_length=1, description="FFmpeg's input format, such as v4l2.")] | None = (
        None
    )
    input_options: Annotated[dict[str, str | int | float], Meta(description="An option for the input.")] = (
        field(default_factory=dict)
    )
    stall_timeout: Annotated[
        float, Meta(gt=0, le=1e6, description="Seconds of silence before a stream is opened again.")
    ] = 3.0
    zones: Annotated[
        dict[str, Any],
        Meta(title="NAME=X,Y,X,Y[,...]", description="A polygon, or with two points a line, for events."),
    ] = field(default_factory=dict)
    steps: Annotated[
        list[Any], Meta(title="MODULE:NAME", description="A callable that sees each frame; or FILE.py:NAME.")
    ] = field(default_factory=list)
    classifier: Annotated[
        Text | None, Meta(title="FILE", description="An ONNX image classifier that labels objects.")
    ] = None
    classes: Annotated[Text | None, Meta(title="FILE", description="The classifier's names, one a line.")] = (
        None
    )
    keys: Keys | None = None
    insecure: Insecure = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.zones = checked_zones(self.zones)

    def __rich_repr__(self) -> list[tuple[str, str | None]]:
        # The rest can hold passwords.
        return [("name", self.name)]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(name={self.name!r})"
