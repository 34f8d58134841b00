"""`objectness segment`."""

import enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from objectness.cli.common_options import Overwrite
from objectness.cli.proposer_options import method_options
from objectness.errors import ObjectnessError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Rgb = NDArray[np.uint8]


class Method(str, enum.Enum):
    SUPERPIXELS = "superpixels"


def segment(
    image: Annotated[Path, Argument(help="An image file.")],
    method: Annotated[
        Method, Option(help="superpixels: SLIC, and the segments that bing-e merges.")
    ] = Method.SUPERPIXELS,
    output: Annotated[Path, Option("--output", "-o", help="The folder for the pictures.")] = Path(),
    size: Annotated[int | None, Option(min=1, help="Shrink the image to this longest side first.")] = None,
    threads: Annotated[int | None, Option(help="Threads to work on.")] = None,
    option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="One of the method's own options. Repeatable.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw the regions of an image, as PNG files named after it."""
    from objectness.sources import read_picture
    from objectness.stills import encode_picture

    rgb = read_picture(image).to_ndarray(size)
    pictures = _superpixel_pictures(rgb, {"threads": threads, **method_options(option or [])})
    paths = {output / f"{image.stem}-{name}.png": picture for name, picture in pictures.items()}
    try:
        if taken := [path for path in paths if path.exists() and not overwrite]:
            raise ObjectnessError(f"{taken[0]} exists: give --overwrite to replace it")
        output.mkdir(parents=True, exist_ok=True)
        for path, picture in paths.items():
            path.write_bytes(encode_picture(picture, "png"))
            print(path)
    except OSError as error:
        raise ObjectnessError(f"cannot write in {output}: {error.strerror}") from None


def _superpixel_pictures(rgb: "Rgb", options: dict[str, Any]) -> dict[str, "Rgb"]:
    from objectness.label_maps import draw_labels, superpixels

    options = {**options, "size": None}  # The maps must fit `rgb`.
    return {
        "superpixels": draw_labels(rgb, superpixels(rgb, **{**options, "merge": False}), outline=False),
        "segments": draw_labels(rgb, superpixels(rgb, **{**options, "merge": True})),
    }
