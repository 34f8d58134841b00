from typing import final

import numpy as np
from numpy.typing import NDArray

from objectness.picture import Pixels

__version__: str
MAX_PIXELS: int

def simd_level() -> str: ...
def checksum(tensors: list[bytes]) -> int: ...
def to_rgb(pixels: Pixels, longest: int) -> NDArray[np.uint8]: ...
def bing_gradients(pixels: Pixels) -> list[tuple[list[int], NDArray[np.uint8]]]: ...
def bing_windows(
    pixels: Pixels, filter: list[list[float]]
) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.uint8]]: ...

@final
class Labeller:
    def __new__(cls, options: str, threads: int | None) -> Labeller: ...
    def label(self, pixels: Pixels, size: int, merge: bool) -> NDArray[np.uint32]: ...

@final
class Engine:
    def __new__(
        cls,
        method: str,
        model: tuple[str, bytes],
        options: str,
        filters: str,
        size: int | None,
        threads: int | None,
    ) -> Engine: ...
    def propose(self, pixels: Pixels) -> tuple[NDArray[np.float32], NDArray[np.float32]]: ...
    def time_stages(self, pixels: Pixels) -> list[tuple[str, float]]: ...
