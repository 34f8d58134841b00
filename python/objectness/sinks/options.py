"""How a file is written."""

from typing import Annotated

from msgspec import Meta

from objectness._support.options import Options, Text
from objectness._support.redaction import redact

DRAWN_PROPOSALS = 10
"""Where no number is given, and objects cannot be drawn instead."""


class WriteOptions(Options, kw_only=True):
    overwrite: Annotated[bool, Meta(description="Replace output files that exist.")] = False
    objects: Annotated[
        bool, Meta(description="Write objects, not proposals, to formats with one list of boxes.")
    ] = False
    draw: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        Meta(description="Draw this many of the best proposals, and not the objects."),
    ] = None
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

    def __repr__(self) -> str:
        # An address can hold a password.
        return f"{type(self).__name__}(path={redact(self.path)!r})"
