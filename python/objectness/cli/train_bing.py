"""`objectness train bing`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from objectness.cli.dataset_progress import track
from objectness.cli.training_options import Overwrite, Seed, Split
from objectness.errors import require_extra


def train_bing(
    dataset: Annotated[Path, Argument(help="A VOC folder or a COCO JSON file.")],
    output: Annotated[Path, Option(help="The model file to write.")] = Path("bing.safetensors"),
    split: Split = "train",
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Fit BING's filter and calibration, for the methods bing and bing-e."""
    require_extra("train", "sklearn", "safetensors")
    from objectness.datasets.boxes import read_photos
    from objectness.model_files import check_writable, write_model
    from objectness.training.bing import train

    check_writable(output, overwrite)
    write_model(output, train(read_photos(dataset, split), seed, track))
    print(f"Wrote {output}. Use it with --method bing --model {output}")
