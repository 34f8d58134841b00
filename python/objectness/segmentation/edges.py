"""Structured edges, and the hierarchy of regions that they bound."""

import functools
from collections.abc import Iterable
from typing import Literal, TypeAlias, get_args, overload

import numpy as np
from numpy.typing import NDArray

from objectness import _core
from objectness._support.checks import StrPath, check_flags, one_of, thread_count
from objectness.errors import ObjectnessError
from objectness.media.picture import Image, Picture
from objectness.proposing.model_files import read_model
from objectness.segmentation.hierarchy import Hierarchy

Quality: TypeAlias = Literal["fast", "best", "paper"]
Map: TypeAlias = NDArray[np.float32]

OPTIONS = ("threads", "quality", "model")


@overload
def detect_edges(
    image: Image,
    threads: int | None = None,
    *,
    thin: bool = False,
    orientation: Literal[False] = False,
    quality: Quality = "best",
    model: StrPath | None = None,
    channel_order: str = "rgb",
) -> Map: ...
@overload
def detect_edges(
    image: Image,
    threads: int | None = None,
    *,
    thin: bool = False,
    orientation: Literal[True],
    quality: Quality = "best",
    model: StrPath | None = None,
    channel_order: str = "rgb",
) -> tuple[Map, Map]: ...
def detect_edges(
    image: Image,
    threads: int | None = None,
    *,
    thin: bool = False,
    orientation: bool = False,
    quality: Quality = "best",
    model: StrPath | None = None,
    channel_order: str = "rgb",
) -> Map | tuple[Map, Map]:
    """Each pixel's edge strength, from 0 to 1. The other arguments are those of `segment`.

    Args:
        thin: keeps only the crest of each edge.
        orientation: also returns each edge's normal, from 0 to π, turning from right to down.
    """
    check_flags(thin=thin, orientation=orientation)
    pixels = Picture.of(image, channel_order).pixels
    strength, angles = _segmenter(model, quality, threads).edges(pixels, bool(thin), bool(orientation))
    return strength if angles is None else (strength, angles)


def segment(
    image: Image,
    threads: int | None = None,
    *,
    quality: Quality = "best",
    model: StrPath | None = None,
    channel_order: str = "rgb",
) -> Hierarchy:
    """The image's nested regions, at its full size.

    Args:
        threads: the cores to use; None means all, up to four.
        quality: "fast" looks at one scale and "best" at three; "paper" merges by edge strength alone.
        model: an edge forest of your own.
    """
    pixels = Picture.of(image, channel_order).pixels
    return Hierarchy.from_core(*_segmenter(model, quality, threads).segment(pixels))


def check_options(names: Iterable[str]) -> None:
    """For commands that hand the user's options on to `segment`."""
    if unknown := [name for name in names if name not in OPTIONS]:
        raise ObjectnessError(f"segmenting has no option {unknown[0]}: it has {', '.join(OPTIONS)}")


def _segmenter(model: StrPath | None, quality: Quality, threads: int | None) -> _core.Segmenter:
    one_of("quality", quality, get_args(Quality))
    return _loaded(read_model("edges", model), quality, thread_count(threads))


# Keeps the forest, buffers and threads of the last calls, which a loop over frames would make each time.
_loaded = functools.lru_cache(maxsize=3)(_core.Segmenter)
