"""The optimiser's loop."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import Any

import numpy as np
import torch
from torch import Tensor

from objectness import _core
from objectness.media.picture import Picture
from objectness.pipeline.workers import usable_cores
from objectness.results.geometry import areas
from objectness.training.ranked.graph import Graph
from objectness.training.ranked.losses import Truth, losses
from objectness.training.ranked.muon import STEP_SIZE, Muon
from objectness.training.ranked.network import FASTEST_FLOAT, Network, Parameters
from objectness.training.ranked.quantisation import quantise
from objectness.training.ranked.recipe import Round
from objectness.training.ranked.scenes import Scenes

CANVASES = ((416, 320), (384, 256), (416, 320), (288, 384))
SCENES_A_PART = 4
"""A step's parts run side by side, each on one core, and are small enough to stay in its cache."""
REGION_SAMPLES = 14
ROUNDED_SHARE = 0.1
"""The last part of a run, which sees weights and activations as the core will."""


Batch = tuple[Tensor, list[Truth]]


def make_batch(scenes: Scenes, graph: Graph, part: int, random: np.random.Generator) -> Batch:
    inputs, truths = [], []
    for number in range(part * SCENES_A_PART, (part + 1) * SCENES_A_PART):
        scene = scenes.scene(number, *CANVASES[part % len(CANVASES)])
        channels, regions = _core.ranked_inputs(Picture.of(scene.pixels).pixels, graph.reads_cues)
        inputs.append(channels)
        # Most regions are specks, so larger ones are drawn more often.
        luck = random.exponential(size=len(regions)) / np.sqrt(areas(regions))
        boxes = scene.objects, scene.uncertain, regions[np.resize(luck.argsort(), REGION_SAMPLES)]
        truths.append(Truth._make([*(torch.tensor(xyxy).T.contiguous() for xyxy in boxes), scene.background]))
    return torch.from_numpy(np.stack(inputs)), truths


class Descent:
    """Muon for the matrices, since it needs few steps and no normalising layers; Adam for the rest."""

    def __init__(
        self, graph: Graph, parameters: Parameters, round_: Round, pretrained: bool, scenes: Scenes, seed: int
    ) -> None:
        # Sums that are split over threads depend on their number.
        torch.set_num_threads(1)
        self.parameters, self.step = {name: value.clone() for name, value in parameters.items()}, 0
        self._graph, self._round, self._scenes, self._seed = graph, round_, scenes, seed
        self._parts = math.ceil(round_.scenes / SCENES_A_PART)
        self._depthwise = {f"layer{i}.weights" for i, layer in enumerate(graph.layers) if layer.depthwise}
        # A network on cues is too small to adapt unless all of it learns.
        paces = _paces(graph, round_.backbone_pace) if pretrained and not graph.reads_cues else {}
        matrices, others, self._trained = [], [], []
        for name, value in sorted(self.parameters.items()):
            layer, part = name.split(".")
            if part == "weights" and paces.get(layer) == 0:
                # What cannot adapt to rounding later is rounded now, so that the rest adapts to it.
                value.copy_(torch.mul(*quantise(value, name in self._depthwise)))
            if rate := round_.rate * paces.get(layer, 1) * (part != "skip"):
                self._trained.append(name)
                size = float(value.square().mean().sqrt()) + 1e-6
                if part == "bias":
                    others.append({"params": [value], "peak": 0.5 * rate})
                elif name in self._depthwise:
                    others.append({"params": [value], "peak": 2 * rate * size})
                elif layer.startswith("anchor_head") or layer == "roi_head2":
                    others.append({"params": [value], "peak": 0.25 * rate})
                else:
                    # The decay offsets the steps' random walk.
                    peak = rate * size / STEP_SIZE
                    matrices.append({"params": [value], "peak": peak, "weight_decay": rate / size})
        self._optimisers = (
            Muon(matrices, FASTEST_FLOAT),
            torch.optim.Adam(others, betas=(0.9, 0.98), foreach=True),
        )

    def state(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "parameters": self.parameters,
            "optimisers": [o.state_dict() for o in self._optimisers],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        for name, value in self.parameters.items():
            value.copy_(state["parameters"][name])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)

    @contextlib.contextmanager
    def running(self) -> Iterator[Callable[[], float]]:
        """Gives a call that takes one step, and returns its loss."""
        # Unlike an executor's, this pool's threads do not hold up Ctrl-C.
        with ThreadPool(min(self._parts, usable_cores()), torch.set_num_threads, (1,)) as pool:
            batches = self._order_batches(pool, self.step)

            def step() -> float:
                nonlocal batches
                network = self._working_copy(self.step >= (1 - ROUNDED_SHARE) * self._round.steps)
                results = [pool.apply_async(self._differentiate, (network, batch.get())) for batch in batches]
                # The next scenes are made while this thread works out the step.
                batches = self._order_batches(pool, self.step + 1)
                measured, gradients = zip(*(result.get() for result in results), strict=True)
                self._descend(gradients)
                return float(sum(measured)) / self._parts

            yield step

    def _order_batches(self, pool: ThreadPool, step: int) -> "list[AsyncResult[tuple[Batch, int]]]":
        def make(part: int) -> tuple[Batch, int]:
            random = np.random.default_rng([self._seed, 2, part])
            return make_batch(self._scenes, self._graph, part, random), int(random.integers(1 << 62))

        return [pool.apply_async(make, (step * self._parts + part,)) for part in range(self._parts)]

    def _descend(self, gradients: Sequence[Sequence[Tensor]]) -> None:
        for name, *each in zip(self._trained, *gradients, strict=True):
            self.parameters[name].grad = torch.stack(each).mean(0).float()
        torch.nn.utils.clip_grad_norm_(self.parameters.values(), 10)
        steps = self._round.steps
        warmed, left = (self.step + 1) / min(200, steps / 20), (steps - self.step) / (0.7 * steps)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * min(warmed, 1, left + 0.01)
            optimiser.step()
        self.step += 1

    def _working_copy(self, rounds: bool) -> Network:
        copies = {}
        for name, value in self.parameters.items():
            if rounds and name.endswith("weights") and name in self._trained:
                value = torch.mul(*quantise(value, name in self._depthwise))
            copies[name] = value.to(FASTEST_FLOAT, copy=True).requires_grad_(name in self._trained)
        return Network(self._graph, copies, rounds)

    def _differentiate(self, network: Network, seeded: tuple[Batch, int]) -> tuple[Tensor, Sequence[Tensor]]:
        total = losses(network, *seeded[0], torch.Generator().manual_seed(seeded[1])).sum()
        return total.detach(), torch.autograd.grad(
            total, [network.parameters[name] for name in self._trained]
        )


def _paces(graph: Graph, pace: float) -> dict[str, float]:
    """The share of the rate for each layer of a trained backbone. 0 freezes one."""
    paces = {}
    for index, layer in enumerate(graph.layers[: graph.backbone_length]):
        # The finest layers cost the most to differentiate, and need to learn the least.
        frozen = graph.stride(index + 1) < 8 or (layer.depthwise and (layer.kernel > 3 or layer.stride > 1))
        paces[f"layer{index}"] = 0 if frozen else pace
    return paces
