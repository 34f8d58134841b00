from typing import Any, ClassVar, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from objectness.media.picture import Pixels
from objectness.results.zones import Outline

__all__ = [
    "DEFAULT_SIZE",
    "MAX_PIXELS",
    "Analysis",
    "EdgeTrainer",
    "Engine",
    "Labeller",
    "Screen",
    "Segmenter",
    "Shrunk",
    "Tracker",
    "__version__",
    "bing_gradients",
    "bing_windows",
    "boundary_counts",
    "checksum",
    "json_array",
    "locate",
    "ranked_inputs",
    "region_samples",
    "resize",
    "segment_edges",
    "simd_level",
    "to_rgb",
]

__version__: str
MAX_PIXELS: int
DEFAULT_SIZE: int

def simd_level() -> str: ...
def checksum(tensors: list[bytes]) -> int: ...
def json_array(array: NDArray[np.float32], decimals: int) -> bytes: ...
def locate(
    boxes: list[list[float]], depth: NDArray[Any], camera: tuple[float, float, float, float]
) -> NDArray[np.float32]: ...
def to_rgb(pixels: Pixels, longest: int) -> NDArray[np.uint8]: ...
def bing_gradients(pixels: Pixels) -> list[tuple[list[int], NDArray[np.uint8]]]: ...
def bing_windows(
    pixels: Pixels, filter: list[list[float]]
) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.uint8]]: ...

@final
class Labeller:
    def __new__(cls, options: str, threads: int | None) -> Labeller: ...
    def label(self, pixels: Pixels, size: int, merge: bool) -> NDArray[np.uint32]: ...

def resize(pixels: Pixels, width: int, height: int) -> NDArray[np.uint8]: ...
def ranked_inputs(pixels: Pixels, cues: bool) -> tuple[NDArray[np.uint8], NDArray[np.float32]]: ...

_Scored: TypeAlias = tuple[NDArray[np.float32], NDArray[np.float32]]

@final
class Engine:
    def __new__(
        cls,
        method: str,
        model: tuple[str, bytes],
        options: str,
        filters: str,
        size: int,
        threads: int | None,
    ) -> Engine: ...
    def propose(self, pixels: Pixels) -> _Scored: ...
    def summary(self) -> str: ...
    def propose_with_masks(self, pixels: Pixels) -> tuple[_Scored, NDArray[np.uint16], NDArray[np.bool_]]: ...
    def propose_with_objects(self, pixels: Pixels) -> tuple[_Scored, _Scored]: ...
    def analyse(self, pixels: Pixels) -> Analysis: ...
    def time_stages(self, pixels: Pixels) -> list[tuple[str, float]]: ...

_Tree: TypeAlias = tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.float32], NDArray[np.float32]]

def segment_edges(strength: NDArray[np.float32]) -> tuple[_Tree, NDArray[np.float64]]: ...
def boundary_counts(
    strength: NDArray[np.float32], thresholds: list[float], people: list[NDArray[np.bool_]]
) -> NDArray[np.uint32]: ...
def region_samples(
    engine: Engine, pixels: Pixels
) -> tuple[
    NDArray[np.uint16], NDArray[np.uint32], NDArray[np.float32], NDArray[np.float32], NDArray[np.float32]
]: ...

@final
class Segmenter:
    def __new__(cls, model: tuple[str, bytes], quality: str, threads: int | None) -> Segmenter: ...
    def edges(
        self, pixels: Pixels, thin: bool, oriented: bool
    ) -> tuple[NDArray[np.float32], NDArray[np.float32] | None]: ...
    def segment(self, pixels: Pixels) -> _Tree: ...

@final
class EdgeTrainer:
    MODEL: ClassVar[tuple[str, int]]
    MAX_TREES: ClassVar[int]
    FIRST_WEIGHTS: ClassVar[tuple[list[float], list[float]]]
    def __new__(cls, patches: int, leaf_size: int) -> EdgeTrainer: ...
    def add(self, pixels: Pixels, segmentations: list[NDArray[np.uint16]]) -> None: ...
    def grow(self, seed: int) -> dict[str, NDArray[Any]]: ...

@final
class Analysis: ...

@final
class Shrunk:
    def analyse(self) -> Analysis: ...

@final
class Screen:
    def __new__(cls, engine: Engine) -> Screen: ...
    def admit(self, pixels: Pixels, time: float) -> Shrunk | None: ...
    def reset(self) -> None: ...

_Tracks: TypeAlias = tuple[
    NDArray[np.float32], NDArray[np.float32], NDArray[np.int64], NDArray[np.float32], NDArray[np.float32]
]
_Happening: TypeAlias = tuple[str, int, list[float], int | None, str | None]
_Outcome: TypeAlias = tuple[_Tracks, _Tracks, NDArray[np.bool_], list[_Happening], list[int]]

@final
class Tracker:
    def __new__(cls, engine: Engine, zones: list[tuple[str, Outline]]) -> Tracker: ...
    def track(self, pixels: Pixels, time: float) -> _Outcome: ...
    def advance(self, analysis: Analysis | None, time: float) -> _Outcome: ...
    def reset(self) -> None: ...
    def end(self) -> list[_Happening]: ...
