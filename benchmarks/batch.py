"""`objectness batch` on one core and on more, as whole commands. Linux only.

python benchmarks/batch.py FOLDER [--repeat N] [--cores N] [--rounds N] [--method M]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq

from objectness.proposing.proposer import DEFAULT_METHOD


def frames_a_second(inputs, method, cores):
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "objectness",
            "batch",
            *inputs,
            "--output",
            folder,
            "--method",
            method,
        ]
        started = time.perf_counter()
        subprocess.run(
            command, check=True, stderr=subprocess.DEVNULL, preexec_fn=lambda: os.sched_setaffinity(0, cores)
        )
        seconds = time.perf_counter() - started
        return pq.read_table(folder, columns=["index"]).num_rows / seconds


def main():
    available = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeat", type=int, default=1, help="do every file this often, for a longer job")
    parser.add_argument("--cores", type=int, default=2, choices=range(2, len(available) + 1))
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--method", default=DEFAULT_METHOD)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as links:
        for number in range(given.repeat):
            Path(links, str(number)).symlink_to(given.folder.absolute())
        inputs = list(Path(links).iterdir())
        rounds = [
            [frames_a_second(inputs, given.method, available[:count]) for count in (1, given.cores)]
            for _ in range(given.rounds)
        ]
    one, more = map(max, zip(*rounds, strict=True))
    print(f"{given.method}: {one:.0f} frames/s on one core, {more:.0f} on {given.cores}: {more / one:.2f}×")


if __name__ == "__main__":
    main()
