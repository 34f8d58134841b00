"""What the anchor heads and the RoI head are trained to do. Boxes have their coordinates first."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from objectness.training.ranked.network import Anchored, Network

CELLS_AN_OBJECT = 8
PEAK_SAMPLES, JITTERED_SAMPLES = 36, 14
SMALLEST_SIDE = 3.0


class Truth(NamedTuple):
    """One scene's labels."""

    objects: Tensor
    """(4, N)"""
    uncertain: Tensor
    """(4, M): neither to be found nor background."""
    regions: Tensor
    """(4, R): boxes of merged regions, for the RoI head to learn to judge."""
    background: float
    """How surely a thing that has no label is no object, from 0 to 1."""


def losses(network: Network, inputs: Tensor, truths: list[Truth], random: torch.Generator) -> Tensor:
    """The anchor heads' scores and boxes, then the RoI head's."""
    maps = network.feature_maps(inputs)
    anchored = network.anchor_heads(maps)
    frame = torch.tensor([inputs.shape[2], inputs.shape[1]] * 2) * network.graph.stride(0)
    with torch.no_grad():
        samples = [_sample_boxes(anchored, scene, truth, frame, random) for scene, truth in enumerate(truths)]
    logits, hypotheses = network.roi_head(maps, torch.stack(samples, 1))
    return torch.stack([*_anchor_losses(anchored, truths), *_roi_losses(logits, hypotheses, truths, frame)])


def _areas(boxes: Tensor) -> Tensor:
    return (boxes[2] - boxes[0]) * (boxes[3] - boxes[1])


def _common_areas(a: Tensor, b: Tensor) -> Tensor:
    sides = (a[2:].minimum(b[2:]) - a[:2].maximum(b[:2])).clamp_(min=0)
    return sides[0] * sides[1]


def iou(a: Tensor, b: Tensor) -> Tensor:
    common = _common_areas(a, b)
    return common / (_areas(a) + _areas(b) - common).clamp(min=1)


def _side_errors(boxes: Tensor, truth: Tensor) -> Tensor:
    """Summed over the four sides, in shares of the true size; gross errors count for less and less."""
    size = truth[2:] - truth[:2] + 2
    errors = (boxes - truth).abs() / torch.cat([size, size])
    return (errors / (1 + errors)).sum(0)


def _with_placeholder(objects: Tensor) -> Tensor:
    """A scene may be empty, so it gets a box that nothing overlaps."""
    return objects if objects.shape[1] else torch.tensor([-1e4, -1e4, 1 - 1e4, 1 - 1e4])[:, None]


def _trust(boxes: Tensor, logits: Tensor, overlap: Tensor, truth: Truth) -> Tensor:
    """How much each of the boxes (4, N) counts, given its best `overlap` with an object.

    A likely box away from every label may be an object that nobody labelled, so it counts only as far as
    the scene's background is trusted. Unlikely ones count in full, so that empty places learn to score low.
    """
    doubt = (1 - truth.background) * (logits.sigmoid() / 0.2).clamp(max=1) * (1 - overlap / 0.2).clamp(min=0)
    if not truth.uncertain.shape[1]:
        return 1 - doubt
    inside = _common_areas(truth.uncertain[..., None], boxes[:, None]).amax(0) > 0.5 * _areas(boxes)
    return (1 - doubt) * ~(inside & (overlap < 0.3))


def _assign(cells: Tensor, logits: Tensor, boxes: Tensor, truth: Truth) -> tuple[Tensor, Tensor, Tensor]:
    """Each cell's wanted score, true box and weight, by task-aligned assignment (TOOD, Feng et al.): an
    object goes to the cells inside it that already score and place it best."""
    objects = _with_placeholder(truth.objects)[..., None]
    overlaps = iou(objects, boxes[:, None])
    # An object smaller than a cell still gets the cells around it.
    reach = ((objects[2:] - objects[:2]) / 2).clamp(min=float(cells[2].min()))
    inside = (cells[:2, None] - (objects[:2] + objects[2:]) / 2).abs_() < reach
    alignment = overlaps.square().square_() * logits.sigmoid().sqrt() * (inside[0] & inside[1])
    best, places = alignment.topk(CELLS_AN_OBJECT, 1)
    fits = overlaps.gather(1, places) * (best > 0)
    wanted = best / (best[:, :1] + 1e-20) * fits.amax(1, keepdim=True)
    # A cell that two objects want goes to the one that it fits better.
    claimed = torch.zeros_like(logits).scatter_reduce_(0, places.flatten(), fits.flatten(), "amax")
    won = (fits == claimed[places]) & (fits > 0)
    scores, owners = torch.zeros_like(logits), torch.zeros(len(logits), dtype=torch.long)
    scores[places[won]], owners[places[won]] = wanted[won], won.nonzero()[:, 0]
    trust = _trust(boxes, logits, overlaps.amax(0), truth)
    return scores, objects[:, owners, 0], torch.where(scores > 0, 1, trust)


def _anchor_losses(anchored: Anchored, truths: list[Truth]) -> tuple[Tensor, Tensor]:
    with torch.no_grad():
        assigned = [
            _assign(anchored.cells, anchored.logits[scene], anchored.xyxy[:, scene], truth)
            for scene, truth in enumerate(truths)
        ]
        wanted, targets, weights = (torch.stack(part, -2) for part in zip(*assigned, strict=True))
        # A crowded scene counts for more than a sparse one, but not in proportion.
        counts = torch.tensor([truth.objects.shape[1] for truth in truths])[:, None]
        weights = weights / (8 * (counts + 2).sqrt() * len(truths))
    owned = wanted > 0
    placing = _side_errors(anchored.xyxy[:, owned], targets[:, owned]) @ (wanted * weights)[owned]
    return cross_entropy(anchored.logits, wanted, weights, reduction="sum"), 4 * placing


def _sample_boxes(
    anchored: Anchored, scene: int, truth: Truth, frame: Tensor, random: torch.Generator
) -> Tensor:
    """Peaks, drawn by score; true boxes, shaken; and regions."""
    logits = anchored.logits[scene] - 30 * ~anchored.peaks[scene]
    gumbel = -torch.empty_like(logits).exponential_(generator=random).log()
    drawn = anchored.xyxy[:, scene, (logits + 0.7 * gumbel).topk(PEAK_SAMPLES).indices]
    objects = truth.objects if truth.objects.shape[1] else drawn
    near = torch.cat(
        [drawn, objects[:, torch.randint(objects.shape[1], (JITTERED_SAMPLES,), generator=random)]], 1
    )
    spread = torch.cat([torch.full((PEAK_SAMPLES,), 0.02), torch.linspace(0.04, 0.22, JITTERED_SAMPLES)])
    near += spread * torch.randn(near.shape, generator=random) * (near[2:] - near[:2]).repeat(2, 1)
    corner = near[:2].clamp(min=0).minimum(frame[:2, None] - SMALLEST_SIDE)
    near = torch.cat([corner, near[2:].maximum(corner + SMALLEST_SIDE).minimum(frame[2:, None])])
    return torch.cat([near, truth.regions], 1)


def _roi_losses(
    logits: Tensor, hypotheses: Tensor, truths: list[Truth], frame: Tensor
) -> tuple[Tensor, Tensor]:
    with torch.no_grad():
        settled = hypotheses.clamp(min=0).minimum(frame[:, None, None, None]).flatten(2)
        judged = []
        for scene, truth in enumerate(truths):
            objects = _with_placeholder(truth.objects)
            overlap, nearest = iou(objects[..., None], settled[:, scene, None]).max(0)
            trust = _trust(settled[:, scene], logits[scene].flatten(), overlap, truth)
            judged.append((overlap, trust, objects[:, nearest[:: logits.shape[2]]]))
        overlaps, trusts, targets = (torch.stack(part, -2) for part in zip(*judged, strict=True))
        overlaps, trusts = overlaps.view_as(logits), trusts.view_as(logits)
    quality = ((overlaps - 0.35) / 0.6).clamp(0, 1)
    errors = _side_errors(hypotheses[..., 1:], targets[..., None])

    def mean_from(overlap: float, values: Tensor) -> Tensor:
        weight = ((overlaps[..., 0] - overlap) / 0.2).clamp(0, 1)
        return (weight * values).sum() / (weight.sum() + 1)

    placing = mean_from(0.3, errors[..., 0]) + mean_from(0.2, 1.5 * errors.amin(2) + 0.05 * errors.mean(2))
    return 4 * cross_entropy(logits, quality, trusts), 1.5 * placing
