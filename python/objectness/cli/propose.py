"""`objectness propose`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from objectness._support.logs import log
from objectness.cli.common_options import OutputPaths
from objectness.cli.flags import PROPOSER, WRITE, with_flags
from objectness.errors import ObjectnessError


@with_flags(proposer_options=PROPOSER, writing=WRITE)
def propose(
    images: Annotated[list[str], Argument(metavar="IMAGE...", help="Image files.")],
    proposer_options: dict[str, Any],
    writing: dict[str, Any],
    output: OutputPaths = None,
) -> None:
    """Print the boxes of still images, or draw them with --output."""
    from objectness.pipeline.assembly import source_names
    from objectness.pipeline.settings import SourceSettings
    from objectness.proposing.processor import Place, Processor
    from objectness.proposing.proposer import DEFAULT_METHOD, Proposer
    from objectness.sinks.options import OutputOptions
    from objectness.sinks.outputs import Outputs
    from objectness.sources.images import printable, read_picture

    proposer = Proposer(**proposer_options)
    names = source_names([SourceSettings(location=image) for image in images])
    options = [OutputOptions(path=path, **writing) for path in output or ["-"]]
    unreadable = 0
    with Outputs(
        options, sources=names, inputs=images, finds_objects=proposer.method == DEFAULT_METHOD
    ) as outputs:
        for image, name in zip(images, names, strict=True):
            try:
                picture = read_picture(image)
            except ObjectnessError as error:
                if len(images) == 1:
                    raise
                log.error("%s", error)
                unreadable += 1
                continue
            place = Place(file=printable(Path(image).name))
            outputs.write(Processor(name, proposer, stills=True)(picture, place))
            outputs.finish(name)
        if unreadable:
            raise ObjectnessError(f"{unreadable} of {len(images)} images could not be read")
