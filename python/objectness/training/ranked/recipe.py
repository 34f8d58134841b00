"""What a training run is to do. docs/using/training.md describes recipe files."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field

from objectness._support.files import read_text
from objectness._support.options import Options, Text
from objectness.errors import ObjectnessError

MAX_RECIPE_BYTES = 1 << 20
Share = Annotated[float, Meta(ge=0, le=1)]


class DataSet(Options, kw_only=True):
    path: Text
    split: Text = "train"
    weight: list[Annotated[float, Meta(ge=0, le=1e6)]] | Annotated[float, Meta(gt=0, le=1e6)] = 1
    """Its share of the scenes, or that in each round."""
    mosaics: Share = 0.4
    """The share of its scenes that are tiled from several pictures."""
    background: Share = 0.5
    """How surely a thing that has no label is no object."""
    from_above: bool = False
    """Whether its pictures have no upright."""
    unsure: list[str] = field(default_factory=list)
    """Classes that are neither to be found nor background."""
    calibrates: bool = False
    """Whether scores are fitted to it. If no set says so, they are fitted to all."""
    origin: dict[str, Any] = field(default_factory=dict)
    """Where it is from, for people and their scripts."""

    def weight_in(self, round_: int) -> float:
        return self.weight[round_] if isinstance(self.weight, list) else self.weight


class Round(Options, kw_only=True):
    """The rate rises, holds and falls to nothing. A round starts from the last one's 8-bit weights."""

    steps: Annotated[int, Meta(ge=1, le=10**8)]
    scenes: Annotated[int, Meta(ge=1, le=1024)] = 32
    """For each step."""
    rate: Annotated[float, Meta(gt=0, le=1)] = 0.005
    """The most that a step moves a layer's weights, as a share of their size."""
    backbone_pace: Share = 0.3
    """The share of that rate for a backbone that is already trained."""


class Recipe(Options, kw_only=True):
    sets: Annotated[list[DataSet], Meta(min_length=1)] = field(name="set")
    rounds: Annotated[list[Round], Meta(min_length=1)] = field(name="round")
    backbone: Text | None = None
    """MobileNetV4-Conv-S's weights: a safetensors file, or a model's name at huggingface.co."""
    clutter: Share = 0.25
    """The share of scenes that are heaps of pasted things."""
    keep: Share = 0
    """When fine-tuning, how far the weights are moved back to those that it started from."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for each in self.sets:
            if isinstance(each.weight, list) and len(each.weight) != len(self.rounds):
                raise ValueError(
                    f"{each.path} needs one weight, or one for each of {len(self.rounds)} rounds"
                )
        for number in range(len(self.rounds)):
            if not any(each.weight_in(number) for each in self.sets):
                raise ValueError(f"no set has any weight in round {number + 1}")


def read_recipe(file: Path, data: Path | None) -> Recipe:
    """Its sets' paths start from `data`, or else from the file's own folder."""
    try:
        recipe = msgspec.toml.decode(read_text(file, MAX_RECIPE_BYTES), type=Recipe)
    except (msgspec.DecodeError, RecursionError, ValueError) as error:
        raise ObjectnessError(f"{file} is not a recipe: {error}") from None
    for each in recipe.sets:
        each.path = str((data or file.parent) / each.path)
    return recipe


def recipe_for(dataset: Path, split: str, *, fine_tuning: bool) -> Recipe:
    """For one data set and no recipe file."""
    if not fine_tuning:
        return Recipe(sets=[DataSet(path=str(dataset), split=split)], rounds=[Round(steps=6000, scenes=16)])
    own = DataSet(path=str(dataset), split=split, background=0.7)
    return Recipe(
        sets=[own], rounds=[Round(steps=400, scenes=8, rate=0.003, backbone_pace=0.1)], clutter=0.1, keep=0.4
    )
