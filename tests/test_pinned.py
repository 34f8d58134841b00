"""What each model gives for one picture, so that no change to a kernel or a file passes unnoticed."""

import hashlib

import numpy as np
import pytest
from support import RANKED_VERSION_1, still_life

import objectness


def digest(*arrays):
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]


@pytest.mark.parametrize(
    ("method", "pinned"),
    [
        ("bing", "8509d5f0e9b0f465"),
        ("bing-e", "49b744a4dd88eb7b"),
        ("regions", "10872b3d42d7b68c"),
        ("ranked", "c69da1b45038e171"),
    ],
)
def test_shipped_models(method, pinned):
    found = objectness.Proposer(method)(still_life())
    assert digest(found.xyxy, found.scores) == pinned


def test_segment():
    hierarchy = objectness.segment(still_life())
    assert digest(hierarchy.basins, hierarchy.ucm) == "b8706b9a0f77aef6"


def test_a_ranked_model_of_version_1_finds_what_it_did():
    found = objectness.Proposer(top_k=5, model=RANKED_VERSION_1)(still_life())
    boxes = [
        [167.8, 168.0, 264.8, 264.4],
        [37.1, 55.8, 146.2, 166.8],
        [256.5, 45.9, 326.2, 115.4],
        [328.1, 222.8, 365.4, 259.6],
        [170.0, 192.1, 263.0, 262.4],
    ]
    np.testing.assert_allclose(found.xyxy, boxes, atol=0.1)
    np.testing.assert_allclose(found.scores, [0.99, 0.989, 0.989, 0.987, 0.372], atol=0.001)
