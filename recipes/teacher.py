"""Model-labelled boxes for photographs that have none, from DETR (Carion et al.), a COCO detector."""

import functools
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from transformers import DetrForObjectDetection

from objectness.results.geometry import iou
from objectness.training.ranked.backbone import IMAGENET_MEAN, IMAGENET_SPREAD
from objectness.training.ranked.network import FASTEST_FLOAT

PIXELS = 640 * 480
SURE, UNSURE = 0.85, 0.5
SAME_OBJECT = 0.65


@functools.cache
def _detector() -> Any:
    model = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    return model.eval().to(FASTEST_FLOAT, memory_format=torch.channels_last)


def label(picture: Image.Image) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Boxes as shares of the picture's sides, and whether the teacher is sure of each."""
    zoom = min(1.5, (PIXELS / (picture.width * picture.height)) ** 0.5)
    width, height = (max(32, 32 * round(side * zoom / 32)) for side in picture.size)
    pixels = torch.tensor(np.asarray(picture.resize((width, height))))[None]
    inputs = ((pixels / 255 - IMAGENET_MEAN) / IMAGENET_SPREAD).to(FASTEST_FLOAT).permute(0, 3, 1, 2)
    with torch.inference_mode():
        output = _detector()(pixel_values=inputs)
    # The last class is "no object".
    scores = 1 - output.logits[0].float().softmax(1)[:, -1].numpy()
    centres, sides = np.hsplit(output.pred_boxes[0].float().numpy(), 2)
    boxes, kept = np.hstack([centres - sides / 2, centres + sides / 2]).clip(0, 1), list[int]()
    for index in np.argsort(-scores)[: np.count_nonzero(scores > UNSURE)]:
        if iou(boxes[kept], boxes[index]).max(initial=0) < SAME_OBJECT:
            kept.append(index)
    return boxes[kept], scores[kept] > SURE
