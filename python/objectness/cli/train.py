"""`objectness train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from objectness.cli.common_options import Overwrite
from objectness.cli.progress import track
from objectness.cli.tables import print_table
from objectness.errors import require_extra

BoxDataset = Annotated[Path, Argument(help="A YOLO folder or data.yaml, a VOC folder or a COCO JSON file.")]
ModelFile = Annotated[Path, Option("--output", "-o", help="The model file to write.")]
Split = Annotated[str, Option(help="Which part to train on, where the data set has parts.")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="The same seed and data give the same model.")]


def train_ranked(
    dataset: Annotated[Path, Argument(help="Labels as YOLO, VOC or COCO has them, or a recipe in TOML.")],
    output: ModelFile = Path("ranked.safetensors"),
    init: Annotated[
        bool, Option("--init", help="Fine-tune the shipped model: a few dozen pictures do.")
    ] = False,
    init_from: Annotated[Path | None, Option(help="Fine-tune this model file.")] = None,
    steps: Annotated[
        int | None,
        Option(min=1, max=10**8, help="For each round. By default 6000 from scratch, 400 when fine-tuning."),
    ] = None,
    data: Annotated[Path | None, Option(help="Where a recipe's sets are. By default, beside it.")] = None,
    split: Split = "train",
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train the network of the method ranked. Run it again to resume."""
    require_extra("train", "torch", "huggingface_hub", "sklearn", "safetensors")
    from objectness.proposing.model_files import check_writable, read_model
    from objectness.training.ranked.recipe import read_recipe, recipe_for

    check_writable(output, overwrite)
    start = read_model("ranked", init_from) if init or init_from else None
    is_recipe = dataset.suffix.lower() == ".toml"
    recipe = read_recipe(dataset, data) if is_recipe else recipe_for(dataset, split, fine_tuning=bool(start))
    for each in recipe.rounds:
        each.steps = steps or each.steps
    from objectness.training.ranked.fit import train

    if recall := train(recipe, start, seed, output, track):
        print_table("kept back", recall)
    print(f"Wrote {output}. Use it with --model {output}")


def train_bing(
    dataset: BoxDataset,
    output: ModelFile = Path("bing.safetensors"),
    split: Split = "train",
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Fit BING's filter and calibration, for the methods bing and bing-e."""
    require_extra("train", "sklearn", "safetensors")
    from objectness.datasets.boxes import read_photos
    from objectness.proposing.model_files import check_writable, write_model
    from objectness.training.bing import train

    check_writable(output, overwrite)
    write_model(output, train(read_photos(dataset, split), seed, track))
    print(f"Wrote {output}. Use it with --method bing --model {output}")


def train_edges(
    dataset: Annotated[Path, Argument(help="A BSDS500 folder, with images/ and groundTruth/.")],
    output: ModelFile = Path("edges.safetensors"),
    split: Split = "train",
    trees: Annotated[int, Option(help="Trees in the forest.")] = 8,
    patches: Annotated[int, Option(help="Examples for each tree.")] = 2_000_000,
    leaf_size: Annotated[int, Option(help="The fewest examples in a leaf; fewer make a larger file.")] = 50,
    seed: Seed = 0,
    threads: Annotated[int | None, Option(min=1, help="Trees grown at once, at over 1 GB each.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Grow the edge forest, for segment and the method regions. Run it again to resume."""
    require_extra("train", "scipy", "safetensors")
    from objectness.datasets.bsds import read_bsds
    from objectness.proposing.model_files import check_writable
    from objectness.training.edges import Settings, train

    check_writable(output, overwrite)
    train(read_bsds(dataset, split), Settings(trees, patches, leaf_size, seed), output, threads, track)
    print(f"Wrote {output}. Use it with --method regions --model {output}")
