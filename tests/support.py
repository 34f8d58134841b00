"""Clips, frames and processes for the tests of sources, the bus and the pipeline."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import av
import numpy as np

from objectness import Frame, Proposals

COMMAND = [sys.executable, "-m", "objectness"]
# Long enough for a loaded machine. No passing test waits for it.
PATIENCE = 30
RANKED_VERSION_1 = Path(__file__).parent / "data/ranked-v1.safetensors"


def numbered_picture(number, width=160, height=120):
    """A box on a background whose brightness says which frame this is."""
    image = np.full((height, width, 3), 20 + 5 * (number % 44), np.uint8)
    left = width // 4 + number % (width // 4)
    image[height // 3 : 2 * height // 3, left : left + width // 3] = (250, 30, 30)
    return image


def number_shown(frame):
    return round((frame.to_ndarray()[:8, :8].mean() - 19.5) / 5)


def write_clip(path, frames=40, size=(160, 120), codec="libx264", options=None, rate=30):
    muxer = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", container_options=muxer) as container:
        stream = container.add_stream(codec, rate, options, width=size[0], height=size[1])
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for number in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(numbered_picture(number, *size), "rgb24")))
        container.mux(stream.encode(None))
    return path


def made_up_frame(index, source="clip", boxes=3, **fields):
    xyxy = np.arange(4 * boxes, dtype=np.float32).reshape(-1, 4) + index % 50
    proposals = Proposals(xyxy, np.linspace(1, 0, boxes, dtype=np.float32))
    return Frame(source, index, index / 30, 160, 120, proposals, **fields)


def run(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


def run_with_room_for(size, *arguments):
    """Files cannot grow past `size` bytes. `preexec_fn` could deadlock, since the tests have threads."""
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    command = [
        sys.executable,
        "-c",
        f"{limit}; from objectness.cli import main; main()",
        *map(str, arguments),
    ]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)


@contextlib.contextmanager
def started(*arguments, **options):
    options = {"stderr": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen([*COMMAND, *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def one_line_error(result):
    assert result.returncode in (1, 2), result.stderr
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def still_life():
    """Discs and blocks on a textured wall, from whole-number arithmetic alone, so that it never changes."""
    y, x = np.mgrid[:300, :400]
    image = np.dstack([90 + y // 6 + (x * 7 + y * 13) ** 2 % 11 + 12 * channel for channel in range(3)])
    for number, (across, down, radius) in enumerate(
        [(90, 110, 55), (290, 80, 34), (215, 215, 48), (345, 240, 18)]
    ):
        offsets = np.abs([x - across, y - down])
        inside = (offsets.max(0) if number % 2 else np.hypot(*offsets)) < radius
        colour = np.roll([235, 40, 20 + 60 * number], number)
        image[inside] = (colour - (x - across + radius)[..., None] // 3).clip(0)[inside]
    return image.astype(np.uint8)
