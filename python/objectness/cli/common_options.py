"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Endpoint = Annotated[str, Argument(help="Where the publisher is.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace output files that exist.")]
Draw = Annotated[int, Option(min=0, help="How many of the best boxes to draw on pictures and video.")]
Keys = Annotated[Path | None, Option(help="This end's folder from `objectness keys`.")]
Insecure = Annotated[bool, Option("--insecure", help="Be reachable from other machines without keys.")]
Sources = Annotated[
    list[str] | None, Option("--source", metavar="NAME", help="Only this source. Repeatable.")
]
Outputs = Annotated[
    list[str] | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="A file, in the format of its suffix; - is JSON Lines on standard output. "
        "May hold {source}. Repeatable.",
    ),
]
Temporal = Annotated[
    bool | None, Option(help="Track boxes and give them ids. By default, for ranked on video.")
]
