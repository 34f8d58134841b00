"""Exports a pretrained classifier to FOLDER/classifier.onnx, with its names in FOLDER/classes.txt."""

import sys
from pathlib import Path

import timm
import torch
from timm.data import ImageNetInfo

NAME = "mobilenetv4_conv_small.e2400_r224_in1k"


def export(folder):
    model = timm.create_model(NAME, pretrained=True).eval()
    torch.onnx.export(model, (torch.zeros(1, 3, 224, 224),), folder / "classifier.onnx", verbose=False)
    names = [text.partition(",")[0] for text in ImageNetInfo().label_descriptions()]
    (folder / "classes.txt").write_text("\n".join(names))


if __name__ == "__main__":
    export(Path(sys.argv[1]))
