"""`objectness propose`."""

import contextlib
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from objectness.cli.common_options import Draw, Outputs, Overwrite
from objectness.cli.proposer_options import with_proposer_options
from objectness.errors import ObjectnessError
from objectness.logs import log


@with_proposer_options
def propose(
    images: Annotated[list[str], Argument(metavar="IMAGE...", help="Image files.")],
    proposer_options: dict[str, Any],
    output: Outputs = None,
    overwrite: Overwrite = False,
    draw: Draw = 10,
) -> None:
    """Print the boxes of still images, or draw them with --output."""
    from objectness.frame import Frame
    from objectness.pipeline.assembly import source_names
    from objectness.pipeline.settings import SourceSettings
    from objectness.proposer import Proposer
    from objectness.sinks import Output, check_distinct
    from objectness.sources.images import printable, read_picture

    proposer = Proposer(**proposer_options)
    names = source_names([SourceSettings(location=image) for image in images])
    paths = output or ["-"]
    check_distinct(paths)
    outputs = [Output(path, overwrite=overwrite, draw=draw, sources=names, inputs=images) for path in paths]
    unreadable = 0
    with contextlib.ExitStack() as stack:
        for each in outputs:
            stack.callback(each.close)
        for image, name in zip(images, names, strict=True):
            try:
                picture = read_picture(image)
            except ObjectnessError as error:
                if len(images) == 1:
                    raise
                log.error("%s", error)
                unreadable += 1
                continue
            found, file = proposer(picture), printable(Path(image).name)
            frame = Frame(name, 0, 0.0, picture.width, picture.height, found, file=file, picture=picture)
            for each in outputs:
                each.write(frame)
                each.finish(name)
    if unreadable:
        raise ObjectnessError(f"{unreadable} of {len(images)} images could not be read")
