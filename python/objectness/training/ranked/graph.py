"""The network's structure, as a model file describes it, and the one that new models get."""

from dataclasses import dataclass
from typing import NamedTuple

STEP = 1 / 16
"""What one in a byte of activation is worth. A power of two, so that bfloat16 holds each level exactly."""
TOP, MIDDLE = 127, 64
"""The highest byte of activation, and the one that stands for zero in a signed map."""
POOLED_CHANNELS = 32
HYPOTHESES = 6
"""The boxes that the RoI head makes of one."""


class Layer(NamedTuple):
    """A convolution. Map 0 is the input, and layer i makes map i + 1."""

    source: int
    kernel: int
    stride: int
    channels: int
    add: int | None = None
    """A map to add before the activation, enlarged if it is coarser."""
    signed: bool = False
    """Whether it has no ReLU."""
    depthwise: bool = False


class AnchorHead(NamedTuple):
    source: int
    anchors: tuple[tuple[float, float], ...]
    """Widths and heights."""


@dataclass(frozen=True)
class Graph:
    layers: tuple[Layer, ...]
    heads: tuple[AnchorHead, ...]
    pooled: int
    """The map that the RoI head reads."""
    grid: tuple[float, ...]
    """Where the RoI head cuts a box into cells, as shares of each side."""
    hidden: int
    """The width of the RoI head's perceptron."""
    reads_cues: bool = False
    """Whether the input is the core's sixteen cues, and not pixels."""

    @property
    def backbone_length(self) -> int:
        """The layers before the first step back up, which make the coarsest map."""
        return next(
            (
                index - 1
                for index, layer in enumerate(self.layers)
                if layer.add and self.stride(layer.add) > self.stride(index + 1)
            ),
            0,
        )

    def channels(self, map_: int) -> int:
        return self.layers[map_ - 1].channels if map_ else 16 if self.reads_cues else 4

    def signed(self, map_: int) -> bool:
        return self.layers[map_ - 1].signed if map_ else not self.reads_cues

    def stride(self, map_: int) -> int:
        if not map_:
            return 4 if self.reads_cues else 1
        return self.layers[map_ - 1].stride * self.stride(self.layers[map_ - 1].source)


# MobileNetV4-Conv-S (Qin et al.) from stride 16 on. For each inverted bottleneck: the depthwise kernels
# before and after its expansion (0 for none), its stride, and its expanded and final channels.
_BOTTLENECKS = (
    ((5, 5, 2, 192, 96), *[(0, 3, 1, 192, 96)] * 4, (3, 0, 1, 384, 96)),
    (
        (3, 3, 2, 576, 128),
        (5, 5, 1, 512, 128),
        (0, 5, 1, 512, 128),
        (0, 5, 1, 384, 128),
        *[(0, 3, 1, 512, 128)] * 2,
    ),
)


def new_graph() -> Graph:
    """MobileNetV4, in the order of its published weights, under a feature pyramid that runs down and up."""
    layers: list[Layer] = []

    def then(
        kernel: int,
        channels: int,
        stride: int = 1,
        source: int = 0,
        add: int | None = None,
        signed: bool = False,
    ) -> int:
        layers.append(Layer(source or len(layers), kernel, stride, channels, add, signed))
        return len(layers)

    def depthwise(kernel: int, stride: int = 1, signed: bool = False) -> None:
        if kernel:
            layers.append(Layer(len(layers), kernel, stride, layers[-1].channels, None, signed, True))

    for kernel, channels, stride in ((3, 32, 2), (3, 32, 2), (1, 32, 1), (3, 96, 2), (1, 64, 1)):
        then(kernel, channels, stride)
    stages = [len(layers)]
    for stage in _BOTTLENECKS:
        for before, after, stride, expanded, channels in stage:
            skip = len(layers) if stride == 1 else None
            depthwise(before, signed=True)
            then(1, expanded)
            depthwise(after, stride)
            then(1, channels, add=skip, signed=True)
        stages.append(len(layers))
    at_8, at_16, at_32 = stages

    down_32 = then(1, 96, source=at_32)
    then(1, 96, source=at_16, add=down_32)
    down_16 = then(3, 96)
    then(1, 64, source=at_8, add=then(1, 64))
    fine = then(3, 64)
    depthwise(3)
    out_8 = then(1, 64, add=fine)
    then(2, 96, 2, source=out_8, add=down_16)
    out_16 = then(3, 96)
    then(2, 96, 2, add=down_32)
    out_32 = then(3, 96, add=then(3, 96) - 1)
    pooled = then(1, POOLED_CHANNELS, source=out_8, add=then(1, POOLED_CHANNELS, source=out_16))
    sides = {out_8: 28.0, out_16: 80.0, out_32: 200.0}
    heads = tuple(AnchorHead(source, ((side, side),)) for source, side in sides.items())
    # The thin cells lie on the box's outline.
    return Graph(tuple(layers), heads, pooled, (-0.3, -0.08, 0.08, 0.33, 0.67, 0.92, 1.08, 1.3), 192)
