"""How much each output format slows the default stream.

    python benchmarks/sinks.py VIDEO... [--rounds N] [--method M]

Each round runs every format once, in turn, and each format's best round counts. The time covers opening,
writing and closing the file, but not the import of its library.
"""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path

import objectness
from objectness.proposing.proposer import DEFAULT_METHOD
from objectness.sinks import Output

SUFFIXES = [None, ".jsonl", ".txt", ".json", ".parquet", ".mcap", ".mp4"]


def timed(video, method, path):
    """The frames, the seconds in all, and the CPU seconds of those in the sink's `write` and `close`."""
    started, in_sink, frames = time.perf_counter(), 0, 0
    with Output(path, overwrite=True) if path else contextlib.nullcontext() as output:
        for frame in objectness.stream(video, method):
            frames += 1
            if output:
                in_sink -= time.thread_time()
                output.write(frame)
                in_sink += time.thread_time()
        in_sink -= time.thread_time()
    return frames, time.perf_counter() - started, in_sink + time.thread_time()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--method", default=DEFAULT_METHOD)
    parser.add_argument("--no-mp4", action="store_true", help="leave out the slowest format")
    given = parser.parse_args()
    for video in given.videos:
        results = {suffix: [] for suffix in SUFFIXES[: -1 if given.no_mp4 else None]}
        with tempfile.TemporaryDirectory() as folder:
            for _ in range(given.rounds):
                for suffix, rounds in results.items():
                    rounds.append(timed(video, given.method, suffix and Path(folder, f"out{suffix}")))
        print(f"{Path(video).name}, {given.method}\noutput     frames/s   slower   in the sink")
        alone = min(results[None])[1]
        for suffix, rounds in results.items():
            frames, seconds, in_sink = min(rounds)
            rate, slower, each = frames / seconds, seconds / alone - 1, 1e6 * in_sink / frames
            print(f"{suffix or 'none':10}{rate:9.0f}{slower:9.1%}{each:11.0f} µs")


if __name__ == "__main__":
    main()
