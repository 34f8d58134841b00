"""One image in, scored boxes out."""

import inspect
from collections.abc import Sequence
from typing import Any

from objectness import _core
from objectness.checks import StrPath, one_of, thread_count, whole_number
from objectness.core_options import to_json
from objectness.masks import Masks
from objectness.model_files import ModelBytes, read_model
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
        /,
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
        self.method, self.top_k = one_of("method", method, MODEL_KINDS), whole_number("top_k", top_k)
        self.threads, self.size = thread_count(threads), None if size is None else whole_number("size", size)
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

    def __setattr__(self, name: str, value: object) -> None:
        # The engine has its own copy of the settings, so a new value would be ignored in silence.
        if name in _ARGUMENTS and "engine" in vars(self):
            raise AttributeError(f"a Proposer's {name} is fixed: make another Proposer")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "engine"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start()

    def __repr__(self) -> str:
        return f"Proposer({self.method!r}, top_k={self.top_k}, threads={self.threads}, size={self.size})"


_ARGUMENTS = frozenset(inspect.signature(Proposer).parameters)
