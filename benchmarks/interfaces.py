"""Milliseconds a frame for each method through each interface, at four frame sizes.

    python benchmarks/interfaces.py VIDEO [--methods A,B] [--top-k N] [--threads N] [--sizes 640x480,...]

VIDEO's first frames are encoded again at each size. `array` and `frame` are single calls; the rest are rates
from H.264, with decoding, beside decoding alone. Set OBJECTNESS_SIMD=avx2 for the lower instruction set.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
from live import publishing
from throughput import decoding_alone, rate

import objectness
from objectness.batch.job import run_batch
from objectness.evaluation.timing import TOTAL, time_stages
from objectness.proposing.proposer import MODEL_KINDS

FRAMES = 60
COLUMNS = ("array", "frame", "decoding", "stream", "command", "bus", "batch")


def encode(source, path, width, height):
    with av.open(source) as original, av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "ultrafast"}, width=width, height=height)
        for number, frame in enumerate(itertools.islice(original.decode(video=0), FRAMES)):
            frame = frame.reformat(width, height, "yuv420p")
            frame.pts, frame.time_base = number, 1 / stream.codec_context.framerate
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def measure(clip, options):
    with av.open(str(clip)) as container:
        frames = list(itertools.islice(container.decode(video=0), 0, 30, 6))
    proposer = objectness.Proposer(**options)
    for images in ([frame.to_ndarray(format="rgb24") for frame in frames], frames):
        yield time_stages(proposer, images, 0.1)[TOTAL]
    yield 1e3 / decoding_alone(str(clip))
    yield 1e3 / rate(objectness.stream(clip, **options))
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    command = [sys.executable, "-m", "objectness", "stream", clip, *flags, "--output", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        yield 1e3 / rate(process.stdout)
    with publishing(clip, *flags) as (_, subscriber):
        yield 1e3 / rate(subscriber)
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        run_batch([str(clip)], Path(scratch) / "out", options)
        yield 1e3 * (time.perf_counter() - start) / FRAMES


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("video")
    parser.add_argument("--methods", default=",".join(MODEL_KINDS))
    parser.add_argument("--sizes", default="160x120,640x480,1920x1080,3840x2160")
    parser.add_argument("--top-k", type=int, nargs="+", default=[10, 1000])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    args = parser.parse_args()
    print(f"{objectness.simd_level():10}{'method':8}top_k threads", *(f"{name:>8}" for name in COLUMNS))
    with tempfile.TemporaryDirectory() as scratch:
        for size in args.sizes.split(","):
            encode(args.video, clip := Path(scratch) / f"{size}.mp4", *map(int, size.split("x")))
            for method, top_k, threads in itertools.product(
                args.methods.split(","), args.top_k, args.threads
            ):
                times = measure(clip, {"method": method, "top_k": top_k, "threads": threads})
                print(f"{size:10}{method:8}{top_k:5}{threads:8}", *(f"{ms:8.2f}" for ms in times), flush=True)


if __name__ == "__main__":
    main()
