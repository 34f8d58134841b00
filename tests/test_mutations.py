"""Seeded damage to valid messages and model files must cause no crash, hang or large allocation."""

import contextlib
import json
import random
import re
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load
from support import made_up_frame, numbered_picture

from objectness import ObjectnessError, Proposer
from objectness.bus import wire
from objectness.bus.inbox import Inbox
from objectness.proposing.model_files import ModelBytes, encode_model, read_model
from objectness.proposing.proposer import MODEL_KINDS
from objectness.results.frame import Header

METHODS = list({kind: method for method, kind in reversed(MODEL_KINDS.items())}.values())


def mutated(data, generator):
    data = bytearray(data)
    for _ in range(generator.randint(1, 4)):
        place = generator.randrange(len(data) + 1)
        # The long ones are MessagePack's headers for huge arrays, maps, strings and bytes.
        huge = bytes([generator.choice(b"\xdd\xdf\xdb\xc6\xc9")]) + b"\x7f\xff\xff\xff"
        patch = generator.choice([b"", generator.randbytes(1), generator.randbytes(8), huge])
        data[place : place + generator.choice([0, 1, 1, 1, 5, len(data)])] = patch
    return bytes(data)


def test_mutated_messages():
    counts = {"frames": 1, "dropped": 0, "damaged": 0, "reconnections": 0}
    times = {"fps": 30.0, "age_ms": 1.0, "stage_ms": {"decode": 1.0}}
    valid = [
        wire.from_frame(made_up_frame(0), "run", 0, 0),
        wire.from_frame(made_up_frame(1, "cam", live=True, header=Header(1, "left")), "run", 1, 0),
        wire.End(run="run", source="clip", live=False, sequence=1, remaining=1, error="why"),
        wire.Hello(run="run", serial=3, sources=[wire.Announced("clip", False, False)]),
        wire.PreviewMessage(run="run", source="cam", index=1, jpeg=b"\xff\xd8"),
        wire.Status(run="run", source="cam", live=True, state="running", error=None, **counts, **times),
    ]
    valid = [b"topic\0" + wire.encode(message) for message in valid]
    generator, inbox, frames = random.Random(0), Inbox(None, watch=False), 0
    tracemalloc.start()
    try:
        for _ in range(10_000):
            inbox.add(mutated(generator.choice(valid), generator))
            with contextlib.suppress(ObjectnessError):
                if frame := inbox.take():
                    assert len(frame.proposals.xyxy) == len(frame.proposals.scores)
                    frames += 1
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 5_000_000
    assert frames > 20
    assert inbox.rejected > 5000


def peak_megabytes():
    """Since the last call. The lifetime's peak, which another test may have set, would hide an allocation."""
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) >> 10
    Path("/proc/self/clear_refs").write_text("5")
    return peak


@pytest.fixture
def memory_growth(require):
    require(sys.platform == "linux", "Linux")
    peak_megabytes()
    before = peak_megabytes()
    return lambda: peak_megabytes() - before


def test_an_allocation_shows_even_under_an_earlier_peak(request):
    np.ones(400 << 20, np.uint8)
    growth = request.getfixturevalue("memory_growth")
    np.ones(300 << 20, np.uint8)
    assert growth() > 250


def survives(method, content):
    """Whether the model was accepted. If so, it must give valid boxes."""
    try:
        found = Proposer(method, 5, 1, 64, model=ModelBytes("mutant", content))(numbered_picture(0, 64, 48))
    except ObjectnessError:
        return False
    assert ((found.xyxy >= 0) & (found.xyxy <= 64)).all()
    assert ((found.scores >= 0) & (found.scores <= 1)).all()
    return True


def header_of(content):
    return content[: 8 + int.from_bytes(content[:8], "little")]


@pytest.mark.parametrize("method", METHODS)
def test_mutated_model_files(method, memory_growth):
    content, generator = read_model(MODEL_KINDS[method]).content, random.Random(0)
    header = header_of(content)
    # A large model gets fewer, to keep the test quick.
    rounds, accepted = min(10_000, 1_000_000_000 // len(content)), 0
    for number in range(rounds):
        damaged = (
            mutated(content, generator) if number % 2 else mutated(header, generator) + content[len(header) :]
        )
        accepted += survives(method, damaged)
    assert accepted < rounds / 2
    assert memory_growth() < 200


@pytest.mark.parametrize("method", METHODS)
def test_mutated_weights_under_a_valid_checksum(method):
    content, generator = read_model(MODEL_KINDS[method]).content, random.Random(0)
    about = json.loads(header_of(content)[8:])["__metadata__"]
    original = load(content)

    def encoded(tensors):
        return encode_model(about["kind"], int(about["version"]), tensors, json.loads(about["settings"]))

    assert survives(method, encoded(original))
    for _ in range(min(300, 100_000_000 // len(content))):
        name = generator.choice(sorted(original))
        tensor = original[name].copy()
        raw = tensor.reshape(-1).view(np.uint8)
        for _ in range(generator.randint(1, 8)):
            raw[generator.randrange(len(raw))] = generator.choice([0, 0x7F, 0xFF, generator.randrange(256)])
        survives(method, encoded(original | {name: tensor[:-1] if generator.random() < 0.1 else tensor}))
