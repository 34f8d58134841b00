"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from objectness._support.options import Options
from objectness.bus.options import PublishOptions
from objectness.cli.flags import described
from objectness.sinks.options import WriteOptions


def _help(options: type[Options], name: str) -> str | None:
    return described(options, name)[0].meta.description


Endpoint = Annotated[str, Argument(help="Where the publisher is.")]
Overwrite = Annotated[bool, Option("--overwrite", help=_help(WriteOptions, "overwrite"))]
Keys = Annotated[Path | None, Option(help=_help(PublishOptions, "keys"))]
Insecure = Annotated[bool, Option("--insecure", help=_help(PublishOptions, "insecure"))]
Sources = Annotated[
    list[str] | None, Option("--source", metavar="NAME", help="Only this source. Repeatable.")
]
OutputPaths = Annotated[
    list[str] | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="A file, in the format of its suffix; - is JSON Lines on standard output. "
        "May hold {source}. Or mqtt://HOST/PREFIX, or ros2:///NAMESPACE. Repeatable.",
    ),
]
