"""How often the classifier step runs its model, against once for each object in each frame.

python benchmarks/naming.py CLIP
"""

import sys
import tempfile
import time
from pathlib import Path

from imagenet_classifier import export

import objectness
from objectness.steps import Classifier


def run(clip, steps):
    started, counts = (
        time.perf_counter(),
        [len(frame.objects) for frame in objectness.stream(clip, steps=steps)],
    )
    return sum(counts), len(counts) / (time.perf_counter() - started)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        export(Path(scratch))
        classifier = Classifier(Path(scratch, "classifier.onnx"), Path(scratch, "classes.txt"))
    _, _, (_, alone), (boxes, rate) = (run(sys.argv[1], steps) for steps in ([], [], [], [classifier]))
    print(f"{classifier.calls} calls for {boxes} boxes: {boxes / classifier.calls:.0f} times fewer")
    print(f"{rate:.0f} frames a second, and {alone:.0f} without naming")


if __name__ == "__main__":
    main()
