"""`objectness train edges`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from objectness.cli.dataset_progress import track
from objectness.errors import require_extra


def train_edges(
    dataset: Annotated[Path, Argument(help="A BSDS500 folder, with images/ and groundTruth/.")],
    output: Annotated[Path, Option(help="The model file to write.")] = Path("edges.safetensors"),
    split: Annotated[str, Option(help="Which folder of images to train on.")] = "train",
    trees: int = 8,
    patches: Annotated[int, Option(help="Examples for each tree.")] = 2_000_000,
    leaf_size: Annotated[int, Option(help="The fewest examples in a leaf; fewer make a larger file.")] = 50,
    seed: Annotated[int, Option(min=0)] = 0,
    threads: Annotated[int | None, Option(min=1, help="Trees grown at once, at over 1 GB each.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")] = False,
) -> None:
    """Grow the edge forest, for segment and the method regions. Run it again to resume."""
    require_extra("train", "scipy", "safetensors")
    from objectness.datasets.bsds import read_bsds
    from objectness.model_files import check_writable
    from objectness.training.edges import Settings, train

    check_writable(output, overwrite)
    train(read_bsds(dataset, split), Settings(trees, patches, leaf_size, seed), output, threads, track)
    print(f"Wrote {output}. Use it with --method regions --model {output}")
