"""YOLO11n under OpenVINO on one thread, as a class-agnostic detector."""

import functools
import math

import cv2
import numpy as np
import openvino

STRIDE, GREY, SUPPRESSED_ABOVE = 32, 114, 0.7


class YoloPeer:
    """`model` is the .xml file of an 8-bit OpenVINO export, and `length` the longer side that it sees."""

    def __init__(self, model, length=320):
        cv2.setNumThreads(1)
        self._length = length
        self._network = functools.cache(functools.partial(_compiled, model))

    def __call__(self, rgb):
        """Every cell's box and score. Suppression is left out, so the comparison favours the peer."""
        zoom = self._length / max(rgb.shape[:2])
        height, width = (round(side * zoom) for side in rgb.shape[:2])
        canvas = np.full(
            [STRIDE * math.ceil(side / STRIDE) for side in (height, width)] + [3], GREY, np.uint8
        )
        canvas[:height, :width] = cv2.resize(rgb, (width, height))
        (cells,) = self._network(*canvas.shape[:2])(
            cv2.dnn.blobFromImage(canvas, 1 / 255), share_outputs=True
        )[0]
        (x, y, across, down), scores = cells[:4] / zoom, cells[4:].max(0)
        return np.column_stack([x - across / 2, y - down / 2, across, down]), scores

    def proposals(self, rgb):
        """The best 100 boxes after suppression, as xyxy."""
        xywh, scores = self(rgb)
        boxes = xywh[list(cv2.dnn.NMSBoxes(xywh, scores, 0, SUPPRESSED_ABOVE, top_k=1000))[:100]]
        return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).clip(0, rgb.shape[1::-1] * 2)


def _compiled(model, height, width):
    network = openvino.Core().read_model(model)
    network.reshape([1, 3, height, width])
    return openvino.compile_model(
        network,
        "CPU",
        {"INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False, "INFERENCE_PRECISION_HINT": "f32"},
    )
