"""`objectness evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from objectness._support.files import writing
from objectness.cli.common_options import Overwrite
from objectness.cli.flags import PROPOSER, TEMPORAL, with_flags
from objectness.cli.progress import track
from objectness.cli.tables import print_table
from objectness.errors import ObjectnessError, require_extra

if TYPE_CHECKING:
    from objectness.evaluation.report import Report

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


@with_flags(proposer_options=PROPOSER, tracking=TEMPORAL)
def evaluate(
    dataset: Annotated[Path, Argument(help="A folder or file of labelled data.")],
    proposer_options: dict[str, Any],
    tracking: dict[str, Any],
    split: Annotated[str, Option(help="Which part, where the data set has parts.")] = "val",
    limit: Annotated[int | None, Option(min=1, help="Use only the first so many.")] = None,
    classes: Annotated[list[str] | None, Option(metavar="A,B", help="Count only these classes.")] = None,
    without_classes: Annotated[list[str] | None, Option(metavar="A,B", help="Leave these out.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the curves in this .png, .svg or .pdf file.")] = None,
    overwrite: Overwrite = False,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Score a method on labelled data; the kind of data decides the figures."""
    from objectness.evaluation import kinds
    from objectness.evaluation.report import Request

    if plot:
        require_extra("evaluate", "matplotlib")
        if plot.suffix.lower() not in PLOT_SUFFIXES or not plot.parent.is_dir():
            raise ObjectnessError(
                f"--plot takes a {', '.join(PLOT_SUFFIXES)} file in a folder that exists, not {plot}"
            )
        if plot.exists() and not overwrite:
            raise ObjectnessError(f"{plot} exists: choose another --plot, or pass --overwrite")
    report = kinds.evaluate(
        Request(
            dataset,
            proposer_options,
            split,
            limit,
            _names(classes),
            _names(without_classes),
            track,
            **tracking,
        )
    )
    if as_json:
        print(json.dumps(report.tables))
    else:
        print(report.summary)
        for title, table in report.tables.items():
            print_table(title, table)
    if plot:
        _save_plot(report, plot)


def _names(lists: list[str] | None) -> list[str]:
    return [name.strip() for names in lists or () for name in names.split(",") if name.strip()]


def _save_plot(report: "Report", path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.5), layout="constrained")
    figure.suptitle(report.summary, parse_math=False)
    report.draw(figure)
    with writing(path):
        figure.savefig(path)
