"""`objectness batch`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from objectness._support.logs import log
from objectness.cli.flags import PROPOSER, TEMPORAL, with_flags
from objectness.cli.process import DAMAGED
from objectness.cli.progress import progress
from objectness.errors import ObjectnessError

if TYPE_CHECKING:
    from objectness.batch import Progress


@with_flags(proposer_options=PROPOSER, tracking=TEMPORAL)
def batch(
    inputs: Annotated[
        list[str],
        Argument(help="Videos, images, folders or globs of them, or .txt files that list any of those."),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Where the Parquet parts go.")],
    proposer_options: dict[str, Any],
    tracking: dict[str, Any],
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT or auto.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Start again instead of resuming.")] = False,
) -> None:
    """Propose boxes for many files and write Parquet. Run it again to resume."""
    from objectness.batch import run_batch

    with progress(1) as show:
        result = run_batch(
            inputs,
            output,
            proposer_options,
            **tracking,
            ray_address=ray,
            overwrite=overwrite,
            on_progress=lambda now: show(now.share_done, _describe(now)),
        )
    log.info("%s", _describe(result))
    if result.faults:
        raise ObjectnessError(f"{len(result.faults)} of {result.files} files could not be read")
    if result.damaged:
        log.warning("%d of %d files are damaged", len(result.damaged), result.files)
        raise Exit(DAMAGED)


def _describe(now: "Progress") -> str:
    earlier = f" ({now.resumed:,} by an earlier run)" if now.resumed else ""
    done = now.resumed + now.written
    return f"{done:,} of {now.files:,} files done{earlier}, {now.frames:,} new frames"
