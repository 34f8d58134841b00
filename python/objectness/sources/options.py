"""How a source is read and followed. `stream()`, the command line and pipeline files all take these."""

from typing import Annotated

from msgspec import Meta, field

from objectness._support.options import Insecure, Keys, Options, Text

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
    keys: Keys | None = None
    insecure: Insecure = False

    def __rich_repr__(self) -> list[tuple[str, str | None]]:
        # The rest can hold passwords.
        return [("name", self.name)]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(name={self.name!r})"
