"""`objectness segment`."""

import enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from objectness._support.files import writing
from objectness.cli.common_options import Overwrite
from objectness.cli.flags import METHOD_OPTIONS, with_flags
from objectness.errors import ObjectnessError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Rgb = NDArray[np.uint8]


DEFAULT_LEVEL = 0.4


class Method(str, enum.Enum):
    HIERARCHY = "hierarchy"
    SUPERPIXELS = "superpixels"


@with_flags(given=[METHOD_OPTIONS])
def segment(
    image: Annotated[Path, Argument(help="An image file.")],
    given: dict[str, Any],
    method: Annotated[
        Method,
        Option(help="hierarchy: edges, contour map and regions. superpixels: SLIC, and bing-e's segments."),
    ] = Method.HIERARCHY,
    level: Annotated[
        float | None, Option(help=f"Cut the hierarchy here.  [default: {DEFAULT_LEVEL}]")
    ] = None,
    regions: Annotated[int | None, Option(help="Cut it into this many regions instead.")] = None,
    output: Annotated[Path, Option("--output", "-o", help="The folder for the pictures.")] = Path(),
    size: Annotated[int | None, Option(min=1, help="Shrink the image to this longest side first.")] = None,
    threads: Annotated[int | None, Option(help="Threads to work on.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw the regions of an image, as PNG files named after it."""
    from objectness.media.stills import encode_picture
    from objectness.sources import read_picture

    rgb = read_picture(image).to_ndarray(size)
    options = {"threads": threads, **given}
    if method is Method.HIERARCHY:
        pictures = _hierarchy_pictures(rgb, options, level, regions)
    elif level is None and regions is None:
        pictures = _superpixel_pictures(rgb, options)
    else:
        raise ObjectnessError("--level and --regions are for --method hierarchy")
    paths = {output / f"{image.stem}-{name}.png": picture for name, picture in pictures.items()}
    with writing(f"in {output}"):
        if taken := [path for path in paths if path.exists() and not overwrite]:
            raise ObjectnessError(f"{taken[0]} exists: give --overwrite to replace it")
        output.mkdir(parents=True, exist_ok=True)
        for path, picture in paths.items():
            path.write_bytes(encode_picture(picture, "png"))
    print(*paths, sep="\n")


def _superpixel_pictures(rgb: "Rgb", options: dict[str, Any]) -> dict[str, "Rgb"]:
    from objectness.segmentation.superpixels import draw_labels, superpixels

    options = {**options, "size": None}  # The maps must fit `rgb`.
    return {
        "superpixels": draw_labels(rgb, superpixels(rgb, **{**options, "merge": False}), outline=False),
        "segments": draw_labels(rgb, superpixels(rgb, **{**options, "merge": True})),
    }


def _hierarchy_pictures(
    rgb: "Rgb", options: dict[str, Any], level: float | None, regions: int | None
) -> dict[str, "Rgb"]:
    import numpy as np

    from objectness.segmentation.edges import check_options, detect_edges, segment
    from objectness.segmentation.superpixels import draw_labels

    def in_ink(strength: "NDArray[np.float32]") -> "Rgb":
        shade = 255 - 255 * strength / max(strength.max(), 0.1)
        return np.repeat(shade.astype(np.uint8)[..., None], 3, axis=2)

    check_options(options)
    hierarchy = segment(rgb, **options)
    labels = hierarchy.labels(DEFAULT_LEVEL if level is None and regions is None else level, regions=regions)
    return {
        "edges": in_ink(detect_edges(rgb, **options)),
        "ucm": in_ink(hierarchy.ucm[2::2, 2::2]),
        "regions": draw_labels(rgb, labels),
    }
