"""`objectness train ranked`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from objectness.cli.dataset_progress import track
from objectness.cli.training_options import Overwrite, Seed, Split
from objectness.errors import require_extra


def train_ranked(
    dataset: Annotated[Path, Argument(help="A VOC folder or a COCO JSON file.")],
    output: Annotated[Path, Option(help="The model file to write.")] = Path("ranked.safetensors"),
    init: Annotated[
        bool, Option("--init", help="Fine-tune the shipped model: a few dozen pictures do.")
    ] = False,
    init_from: Annotated[Path | None, Option(help="Fine-tune this model file.")] = None,
    steps: Annotated[int | None, Option(min=1, help="12,000 from scratch, 400 when fine-tuning.")] = None,
    split: Split = "train",
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train the network of the method ranked."""
    require_extra("train", "jax", "optax", "sklearn", "safetensors")
    from objectness.datasets.boxes import read_photos
    from objectness.model_files import check_writable, read_model, write_model
    from objectness.training.ranked.fit import train

    check_writable(output, overwrite)
    start = read_model("ranked", init_from) if init or init_from else None
    write_model(output, train(read_photos(dataset, split), start, steps, seed, track))
    print(f"Wrote {output}. Use it with --model {output}")
