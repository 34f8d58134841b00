"""Starting from MobileNetV4's published weights."""

from pathlib import Path

import torch
from safetensors.torch import load
from torch import Tensor

from objectness._support.files import read_file
from objectness.errors import ObjectnessError
from objectness.proposing.model_files import MAX_MODEL_BYTES
from objectness.training.ranked.graph import MIDDLE, STEP, TOP, Graph
from objectness.training.ranked.network import Parameters, convolve

IMAGENET_MEAN, IMAGENET_SPREAD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
HEADROOM = 1.2
"""How far above a scene's usual peak a channel is clipped."""
MOST_GAIN = 5.0
"""A channel that is all but dead is not scaled up past this, or it would amplify rounding noise."""
_ORDER_IN_BLOCK = ("conv", "dw_start", "pw_exp", "dw_mid", "pw_proj")


def read(name: str) -> dict[str, Tensor]:
    """From a file, or from huggingface.co."""
    from huggingface_hub import hf_hub_download

    try:
        path = name if Path(name).is_file() else hf_hub_download(name, "model.safetensors")
        published = load(read_file(path, MAX_MODEL_BYTES))
    except Exception as error:  # Each library raises several kinds.
        raise ObjectnessError(f"cannot get the backbone {name}: {' '.join(str(error).split())}") from None
    if getattr(published.get("blocks.3.5.pw_proj.conv.weight"), "shape", None) != (128, 512, 1, 1):
        raise ObjectnessError(f"the backbone {name} is not timm's MobileNetV4-Conv-S")
    return published


def adopt(graph: Graph, published: dict[str, Tensor], inputs: Tensor) -> Parameters:
    """The backbone's parameters, from timm's tensors, scaled so that `inputs` span each channel's bytes."""
    parameters: dict[str, Tensor] = {}
    for index, (convolution, norm) in enumerate(_published_layers(published)):
        gain = published[f"{norm}.weight"] / (published[f"{norm}.running_var"] + 1e-5).sqrt()
        weights = published[f"{convolution}.weight"].permute(0, 2, 3, 1) * gain[:, None, None, None]
        bias = published[f"{norm}.bias"] - gain * published[f"{norm}.running_mean"]
        if index == 0:
            bias = bias + (weights * (MIDDLE / TOP - IMAGENET_MEAN) / IMAGENET_SPREAD).sum((1, 2, 3))
            weights = torch.nn.functional.pad(weights / (TOP * STEP * IMAGENET_SPREAD), (0, 1))
        parameters |= {f"layer{index}.weights": weights.flatten(1), f"layer{index}.bias": bias}
    return _equalised(graph, parameters, inputs)


def _published_layers(published: dict[str, Tensor]) -> list[tuple[str, str]]:
    """The names of each convolution and of its batch normalisation, up to stride 32's last block."""
    blocks = [
        name.split(".") for name in published if name.startswith("blocks") and name.endswith("conv.weight")
    ]
    blocks.sort(key=lambda parts: (parts[1:3], _ORDER_IN_BLOCK.index(parts[3])))
    names = [
        (".".join(parts[:-2]), "bn1" if parts[3] == "conv" else "bn") for parts in blocks if parts[1] < "4"
    ]
    return [("conv_stem", "bn1"), *((f"{name}.conv", f"{name}.{norm}") for name, norm in names)]


def _equalised(graph: Graph, parameters: Parameters, inputs: Tensor) -> Parameters:
    """The core has one step for all activations, so each channel's scale and centre go to the weights."""
    layers = graph.layers[: len(parameters) // 2]
    padded = {layer.source for layer in graph.layers if layer.kernel > 1}
    maps = [(inputs.permute(0, 3, 1, 2).float() - MIDDLE) * STEP]
    scales, centres, scaled = [torch.ones(graph.channels(0))], [torch.zeros(graph.channels(0))], {}
    for index, layer in enumerate(layers):
        weights, bias = parameters[f"layer{index}.weights"], parameters[f"layer{index}.bias"]
        y = convolve(layer, weights, bias, maps[layer.source]) + (maps[layer.add] if layer.add else 0)
        maps.append(y if layer.signed else y.relu())
        centre = maps[-1].mean((0, 2, 3)) * (layer.signed and index + 1 not in padded)
        peaks = (maps[-1] - centre[:, None, None]).abs().amax((2, 3)).quantile(0.75, 0)
        before = (
            scales[layer.source][:, None] if layer.depthwise else scales[layer.source].repeat(layer.kernel**2)
        )
        scale = HEADROOM * peaks / (STEP * (MIDDLE if layer.signed else TOP))
        scale = scale.maximum((weights * before).norm(dim=1) / MOST_GAIN).clamp(min=1e-6)
        bias = bias - centre + (weights @ centres[layer.source] if layer.kernel == 1 else 0)
        if layer.add:
            scaled[f"layer{index}.skip"], bias = scales[layer.add] / scale, bias + centres[layer.add]
        scaled |= {
            f"layer{index}.weights": weights * before / scale[:, None],
            f"layer{index}.bias": bias / scale,
        }
        scales.append(scale)
        centres.append(centre)
    return scaled
