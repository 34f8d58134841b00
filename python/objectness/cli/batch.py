"""`objectness batch`."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from objectness.cli.common_options import Temporal
from objectness.cli.proposer_options import with_proposer_options
from objectness.errors import ObjectnessError
from objectness.logs import log

if TYPE_CHECKING:
    from objectness.batch import Progress

LOG_SECONDS = 10


@with_proposer_options
def batch(
    inputs: Annotated[
        list[str],
        Argument(help="Videos, images, folders or globs of them, or .txt files that list any of those."),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Where the Parquet parts go.")],
    proposer_options: dict[str, Any],
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT or auto.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Start again instead of resuming.")] = False,
    temporal: Temporal = None,
) -> None:
    """Propose boxes for many files and write Parquet. Run it again to resume."""
    from objectness.batch import run_batch

    with _progress_bar() if sys.stderr.isatty() else contextlib.nullcontext(_progress_lines()) as show:
        progress = run_batch(
            inputs,
            output,
            proposer_options,
            temporal=temporal,
            ray_address=ray,
            overwrite=overwrite,
            on_progress=show,
        )
    log.info("%s", _describe(progress))
    if progress.faults:
        raise ObjectnessError(f"{len(progress.faults)} of {progress.files} files could not be read")


def _describe(progress: "Progress") -> str:
    earlier = f" ({progress.resumed:,} by an earlier run)" if progress.resumed else ""
    done = progress.resumed + progress.written
    return f"{done:,} of {progress.files:,} files done{earlier}, {progress.frames:,} new frames"


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[["Progress"], None]]:
    from rich import console, progress

    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        "{task.description}",
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("looking for files", total=1)
        yield lambda now: bar.update(task, completed=now.share_done, description=_describe(now))


def _progress_lines() -> Callable[["Progress"], None]:
    """For a log file, where a bar cannot move."""
    due = 0.0

    def show(now: "Progress") -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + LOG_SECONDS
            log.info("%.0f%%: %s", 100 * now.share_done, _describe(now))

    return show
