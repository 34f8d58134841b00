"""Estimates a call of `ranked` on a Cortex-A76, without one.

    python benchmarks/arm_cost.py PHOTO

QEMU lists the blocks of instructions that one call runs, and how often. llvm-mca gives each block's cycles as
if it were a loop whose data is in the first cache, so a real core takes longer. It needs qemu-user, llvm,
gcc-aarch64-linux-gnu, and a cargo with the aarch64 target, such as that of .tools/arm/bin.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from objectness.sources import read_image

ROOT, TARGET = Path(__file__).parents[1], "aarch64-unknown-linux-gnu"
PROGRAM = ROOT / "target/arm" / TARGET / "release/examples/propose"
ITERATIONS, MODELLED_SHARE = 20, 0.99
GIGAHERTZ = 2.4
"""A Raspberry Pi 5's."""


def build():
    environment = os.environ | {"CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER": "aarch64-linux-gnu-gcc"}
    command = f"cargo build --quiet --release --example propose --target {TARGET} --target-dir target/arm"
    subprocess.run(command.split(), cwd=ROOT, env=environment, check=True)


def trace(level, arguments):
    """How often each block ran. A block is a tuple of instruction words."""
    qemu = ["qemu-aarch64", "-cpu", "cortex-a76", "-L", "/usr/aarch64-linux-gnu", "-d", "in_asm,exec,nochain"]
    runs, words, block = Counter(), {}, None
    with subprocess.Popen(
        [*qemu, PROGRAM, *map(str, arguments)],
        env=os.environ | {"OBJECTNESS_SIMD": level},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        for line in process.stderr:
            if line.startswith(b"Trace"):
                runs[line.split(b"/", 2)[1]] += 1
            elif line.startswith(b"IN:"):
                block = None
            elif line.startswith(b"0x"):
                address, word = line.split()[:2]
                if block is None:
                    block = words[int(address[:-1], 16)] = []
                block.append(word.decode())
    blocks = Counter()
    for address, count in runs.items():
        blocks[tuple(words[int(address, 16)])] += count
    return blocks


def cycles(block):
    def run(command, text):
        arguments = [*command.split(), "-mcpu=cortex-a76"]
        return subprocess.run(arguments, input=text, capture_output=True, text=True, check=True).stdout

    encoded = " ".join(f"{byte:#x}" for word in block for byte in bytes.fromhex(word)[::-1])
    # llvm-mca takes a call for 100 cycles; what is called has blocks of its own.
    text = re.sub(r"\bbl(r?)\b", r"b\1", run("llvm-mc -triple=aarch64 -disassemble", encoded))
    report = run(f"llvm-mca -mtriple=aarch64 -iterations={ITERATIONS}", text)
    return int(re.search(r"Total Cycles: +(\d+)", report)[1]) / ITERATIONS


def main():
    build()
    pixels = read_image(sys.argv[1])
    with tempfile.NamedTemporaryFile() as file:
        pixels.tofile(file.name)
        for level in ("dotprod", "neon"):
            once, twice = (trace(level, [file.name, *pixels.shape[1::-1], calls]) for calls in (1, 2))
            shares = Counter({block: len(block) * count for block, count in (twice - once).items()})
            modelled = spent = 0
            for block, instructions in shares.most_common():
                if modelled < MODELLED_SHARE * shares.total():
                    modelled += instructions
                    spent += cycles(block) * instructions / len(block)
            spent *= shares.total() / modelled
            print(
                f"{level:8}{shares.total() / 1e6:6.1f} M instructions{spent / 1e6:7.1f} M cycles",
                f"{spent / GIGAHERTZ / 1e6:6.1f} ms at {GIGAHERTZ} GHz",
                flush=True,
            )


if __name__ == "__main__":
    main()
