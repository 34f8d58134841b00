"""`objectness bench`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from objectness.cli.flags import PROPOSER, with_flags
from objectness.cli.tables import print_table


@with_flags(proposer_options=PROPOSER)
def bench(
    proposer_options: dict[str, Any],
    images: Annotated[
        list[Path] | None, Argument(help="Pictures to time on; by default, made-up ones.")
    ] = None,
    seconds: Annotated[float, Option(min=0, max=3600, help="How long to time each method.")] = 1,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Time each stage of every method, or of the one named, on this machine."""
    from objectness import Proposer, simd_level
    from objectness.evaluation.timing import dead_leaves, time_stages
    from objectness.proposing.proposer import MODEL_KINDS
    from objectness.sources import read_image

    pictures = [read_image(path) for path in images] if images else [dead_leaves(seed) for seed in range(8)]
    methods = [proposer_options.pop("method")] if "method" in proposer_options else MODEL_KINDS
    proposers = {method: Proposer(method, **proposer_options) for method in methods}
    times = {method: time_stages(proposer, pictures, seconds) for method, proposer in proposers.items()}
    if as_json:
        print(json.dumps(times))
        return
    print(f"Median time for a frame, with {simd_level()}")
    for method, stages in times.items():
        print_table(
            method, {stage: {"ms": milliseconds} for stage, milliseconds in stages.items()}, decimals=3
        )
