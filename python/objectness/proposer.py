"""One image in, scored boxes out."""

import operator
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from objectness import _core
from objectness.errors import ObjectnessError
from objectness.masks import Masks
from objectness.model_files import ModelBytes, StrPath, read_model
from objectness.picture import Image, Picture
from objectness.proposals import Proposals

MODEL_KINDS = {"ranked": "ranked", "bing": "bing", "bing-e": "bing", "regions": "edges"}
"""Each method, and the kind of model that it runs."""
DEFAULT_METHOD = "ranked"


class Proposer:
    """Proposes boxes for images. It can be pickled, and called from many threads at once.

    Args:
        method: one of `MODEL_KINDS`.
        top_k: the most boxes to return.
        threads: the cores that one frame may use; None means all, up to four.
        size: the longest side that frames are shrunk to; None means 500.
        model: a model file of your own.
        min_score: drops boxes that score less.
        min_size, max_size: bounds on a box's shorter and longer side, in the input's pixels.
        min_aspect, max_aspect: bounds on its width over its height.
        max_overlap: drops a box whose IoU with a better one is higher.
        ignore: xyxy regions; drops a box that has over half its area in one.
        options: the method's own settings.
    """

    def __init__(
        self,
        method: str = DEFAULT_METHOD,
        top_k: int = 100,
        threads: int | None = None,
        size: int | None = None,
        *,
        model: StrPath | ModelBytes | None = None,
        min_score: float = 0,
        min_size: float = 0,
        max_size: float | None = None,
        min_aspect: float | None = None,
        max_aspect: float | None = None,
        max_overlap: float | None = None,
        ignore: Sequence[Sequence[float]] = (),
        **options: Any,
    ) -> None:
        if method not in MODEL_KINDS:
            raise ObjectnessError(f"there is no method {method!r}: choose from {', '.join(MODEL_KINDS)}")
        filters = {
            "top_k": top_k,
            "min_score": min_score,
            "min_size": min_size,
            "max_size": max_size,
            "min_aspect": min_aspect,
            "max_aspect": max_aspect,
            "max_overlap": max_overlap,
            "ignore": ignore,
        }
        self.method, self.top_k = method, top_k
        self.threads, self.size = whole_number("threads", threads), whole_number("size", size)
        # The bytes are kept so that a pickled copy works where the file is not.
        self._model = model if isinstance(model, ModelBytes) else read_model(MODEL_KINDS[method], model)
        self._options, self._filters = to_json(options), to_json(filters)
        self._start()

    def _start(self) -> None:
        self.engine = _core.Engine(
            self.method, self._model, self._options, self._filters, self.size, self.threads
        )

    def __call__(self, image: Image, channel_order: str = "rgb") -> Proposals:
        """Takes a uint8 array (HxW, HxWx3 or HxWx4) or an `av.VideoFrame`."""
        return Proposals(*self.engine.propose(Picture.of(image, channel_order).pixels))

    def with_masks(self, image: Image, channel_order: str = "rgb") -> tuple[Proposals, Masks]:
        """The boxes and each one's pixels, for the method `regions`."""
        picture = Picture.of(image, channel_order)
        xyxy, scores, labels, members = _core.propose_with_masks(self.engine, picture.pixels)
        return Proposals(xyxy, scores), Masks(labels, members, (picture.height, picture.width))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "engine"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start()

    def __repr__(self) -> str:
        return f"Proposer({self.method!r}, top_k={self.top_k}, threads={self.threads}, size={self.size})"


def whole_number(name: str, value: int | None) -> int | None:
    """Checks what the core cannot even be handed; it checks the range itself."""
    if value is not None and not (isinstance(value, int | np.integer) and 0 <= value < 1 << 31):
        raise ObjectnessError(f"{name} must be a positive whole number, not {value!r}")
    return None if value is None else operator.index(value)


def to_json(settings: dict[str, Any]) -> str:
    """Settings as the core reads them."""

    def plain(value: object) -> object:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        raise ObjectnessError(f"an option cannot be a {type(value).__name__}")

    for name, value in settings.items():
        if isinstance(value, float | np.floating) and np.isnan(value):
            raise ObjectnessError(f"{name} must be a number, not NaN")
    return msgspec.json.encode(settings, enc_hook=plain).decode()
