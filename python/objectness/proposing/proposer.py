"""One image in, scored boxes out."""

import inspect
from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta

from objectness import _core
from objectness._support.checks import StrPath, one_of, thread_count, whole_number
from objectness._support.core_options import to_json
from objectness.media.picture import Image, Picture
from objectness.proposing.model_files import ModelBytes, read_model
from objectness.results.masks import Masks
from objectness.results.proposals import Proposals
from objectness.results.zones import outlines_of

MODEL_KINDS = {"ranked": "ranked", "bing": "bing", "bing-e": "bing", "regions": "edges"}
"""Each method, and the kind of model that it runs."""
DEFAULT_METHOD = "ranked"


class Proposer:
    """Proposes boxes for images. It can be pickled, and called from many threads at once.

    Sizes and regions are in the input's pixels. Further keyword arguments are the method's own options.
    """

    def __init__(
        self,
        /,
        method: Annotated[str, Meta(description=f"One of {', '.join(MODEL_KINDS)}.")] = DEFAULT_METHOD,
        top_k: Annotated[int, Meta(description="Most boxes a frame.")] = 100,
        threads: Annotated[
            int | None, Meta(description="Threads to propose on. By default, every core.")
        ] = None,
        size: Annotated[
            int | None, Meta(description="Longest side to work at; raise it for smaller objects.")
        ] = _core.DEFAULT_SIZE,
        *,
        model: Annotated[
            StrPath | ModelBytes | None, Meta(description="A model file from `objectness train`.")
        ] = None,
        min_score: Annotated[float, Meta(description="Drop boxes that score lower.")] = 0,
        min_size: Annotated[float, Meta(description="Drop boxes with a shorter side, in pixels.")] = 0,
        max_size: Annotated[
            float | None, Meta(description="Drop boxes with a longer side, in pixels.")
        ] = None,
        min_aspect: Annotated[
            float | None, Meta(description="Drop boxes whose width / height is less.")
        ] = None,
        max_aspect: Annotated[
            float | None, Meta(description="Drop boxes whose width / height is more.")
        ] = None,
        max_overlap: Annotated[
            float | None, Meta(description="Drop boxes with a greater IoU with a better one.")
        ] = None,
        ignore: Annotated[
            Sequence[Sequence[float] | Sequence[Sequence[float]]],
            Meta(
                title="X0,Y0,X1,Y1[,...]",
                description="Drop boxes that lie over half in such boxes or polygons.",
            ),
        ] = (),
        **options: Any,
    ) -> None:
        self.method, self.top_k = one_of("method", method, MODEL_KINDS), whole_number("top_k", top_k)
        self.threads = thread_count(threads)
        self.size = _core.DEFAULT_SIZE if size is None else whole_number("size", size)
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
        self.model = model if isinstance(model, ModelBytes) else read_model(MODEL_KINDS[method], model)
        self._options, self._filters = to_json(options), to_json(filters)
        self._start()
        self.ignored = outlines_of(ignore)

    def _start(self) -> None:
        self.engine = _core.Engine(
            self.method, self.model, self._options, self._filters, self.size, self.threads
        )

    def __call__(self, image: Image, channel_order: str = "rgb") -> Proposals:
        """Takes an array (HxW, HxWx3 or HxWx4) or an `av.VideoFrame`."""
        return Proposals(*self.engine.propose(Picture.of(image, channel_order).pixels))

    def objects(self, image: Image, channel_order: str = "rgb") -> Proposals:
        """One box for each confident object, with no parts, groups or duplicates. `top_k` does not apply."""
        return self.with_objects(image, channel_order)[1]

    def with_objects(self, image: Image, channel_order: str = "rgb") -> tuple[Proposals, Proposals]:
        """The proposals and the objects, for the work of one call."""
        proposals, (xyxy, scores) = self.engine.propose_with_objects(Picture.of(image, channel_order).pixels)
        return Proposals(*proposals), Proposals(xyxy, scores, labels=[None] * len(scores))

    def with_masks(self, image: Image, channel_order: str = "rgb") -> tuple[Proposals, Masks]:
        """The boxes and each one's pixels, for the method `regions`."""
        picture = Picture.of(image, channel_order)
        (xyxy, scores), labels, members = self.engine.propose_with_masks(picture.pixels)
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
