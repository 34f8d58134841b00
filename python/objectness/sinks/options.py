"""How a file is written."""

from typing import Annotated

from msgspec import Meta

from objectness._support.options import Options, Text


class WriteOptions(Options, kw_only=True):
    overwrite: Annotated[bool, Meta(description="Replace output files that exist.")] = False
    draw: Annotated[
        int, Meta(ge=0, description="How many of the best boxes to draw on pictures and video.")
    ] = 10
    rotate: Annotated[
        Annotated[float, Meta(gt=0, le=1e9)] | None,
        Meta(description="Begin a new file after this many seconds."),
    ] = None
    keep: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        Meta(description="Delete all but this many of a recording's files."),
    ] = None


class OutputOptions(WriteOptions, kw_only=True):
    path: Text
