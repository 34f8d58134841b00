"""`locate`, on ray-cast scenes whose true positions are known."""

from types import SimpleNamespace

import numpy as np
import pytest

from objectness import ObjectnessError, Proposals, locate

WIDTH, HEIGHT, CAMERA = 320, 240, (280.0, 280.0, 159.5, 119.5)
RAYS = np.dstack(
    [*(np.mgrid[:HEIGHT, :WIDTH][::-1] - np.reshape(CAMERA[2:], (2, 1, 1))) / 280, np.ones((HEIGHT, WIDTH))]
)


def ball(centre, radius):
    square, along = (RAYS**2).sum(2), RAYS @ centre
    spare = along**2 - square * (centre @ centre - radius**2)
    return np.where(spare > 0, (along - np.sqrt(np.abs(spare))) / square, np.inf)


def block(centre, half, turn=0.0, pitch=0.0):
    (c, s), (pc, ps) = ((np.cos(angle), np.sin(angle)) for angle in (turn, pitch))
    axes = np.array([[1, 0, 0], [0, pc, -ps], [0, ps, pc]]) @ np.array([[c, 0, s], [0, 1, 0], [-s, 0, c]])
    ends = (centre @ axes + np.multiply.outer([-1, 1], half))[:, None, None] / (RAYS @ axes + 1e-12)
    enters, leaves = ends.min(0).max(2), ends.max(0).min(2)
    return np.where((enters < leaves) & (enters > 0), enters, np.inf)


def scene(seed):
    """A thing on a floor before a wall, partly hidden if the seed is odd: box, depth and visible middle."""
    random = np.random.default_rng(seed)
    reach, pitch = random.uniform(0.8, 5), random.uniform(0.22, 0.8)
    centre, half = reach * np.array([*random.uniform(-0.2, 0.2, 2), 1]), reach * random.uniform(0.04, 0.13, 3)
    is_ball = random.random() < 0.4
    thing = ball(centre, half[1]) if is_ball else block(centre, half, random.uniform(0, 1.5), pitch)
    down = np.array([0, np.cos(pitch), np.sin(pitch)])
    floor = (centre @ down + half[1]) / (RAYS @ down + 1e-12)
    wall = (reach + half.max() * random.uniform(1.6, 8)) / (1 + random.uniform(-0.2, 0.2) * RAYS[..., 0])
    rest = np.minimum(np.where(floor > 0, floor, np.inf), wall)
    rows, columns = np.nonzero(thing < rest)
    box = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], float)
    if seed % 2:
        share, hidden = random.uniform(0.2, 0.55), np.zeros_like(thing, bool)
        (x1, y1, x2, y2), (width, height) = box.astype(int), (share * (box[2:] - box[:2])).astype(int)
        start = x1 + (x2 - x1 - width) // 2
        places = [
            np.s_[y2 - height :],
            np.s_[:, start : start + width],
            np.s_[y1 + 5 :, : x1 + width],
            np.s_[:, x2 - width :],
        ]
        hidden[places[seed // 2 % 4]] = True
        rest = np.where(hidden, np.minimum(rest, thing.min() * random.uniform(0.5, 0.9)), rest)
    seen, depth = thing < rest, np.minimum(thing, rest)
    truth = (RAYS * depth[..., None])[seen].mean(0)
    depth *= 1 + random.normal(0, 0.002, depth.shape)
    depth[random.random((HEIGHT // 4, WIDTH // 4)).repeat(4, 0).repeat(4, 1) < 0.15] = 0
    return box + random.normal(0, 0.025, 4) * np.tile(box[2:] - box[:2], 2), depth, truth


@pytest.mark.parametrize(
    "units", [lambda metres: metres.astype(np.float32), lambda metres: np.uint16(1000 * metres)]
)
def test_positions_are_within_two_percent_of_the_range(units):
    errors = []
    for box, depth, truth in map(scene, range(120)):
        [found] = locate([box], units(depth), CAMERA).xyz
        errors.append(np.linalg.norm(found - truth) / np.linalg.norm(truth))
    assert np.mean(np.array(errors) < 0.02) >= 0.95


def test_sizes_units_holes_and_forms_of_intrinsics():
    depth = np.minimum(block(np.array([0.3, 0, 2.1]), np.array([0.2, 0.3, 0.1])), 4)
    depth[:20] = np.nan
    objects = Proposals(np.float32([[174, 78, 230, 162], [0, 0, 50, 18]]), np.float32([0.9, 0.8]))
    matrix = [280, 0, 159.5, 0, 280, 119.5, 0, 0, 1]
    named = dict(zip(("fx", "fy", "cx", "cy"), CAMERA, strict=True))
    for intrinsics in (CAMERA, np.reshape(matrix, (3, 3)), SimpleNamespace(k=matrix), named):
        found = locate(objects, depth, intrinsics)
        assert found[0] == pytest.approx((0.3, 0, 2), abs=0.01)
        assert found.sizes[0, :2] == pytest.approx((0.4, 0.6), abs=0.01)
        assert np.isnan(np.asarray(found)[1]).all()
    assert locate(objects, depth * 100, CAMERA, scale=0.01).xyz[0, 2] == pytest.approx(2, abs=0.01)
    assert locate(objects[:0], depth, CAMERA).xyz.shape == (0, 3)


def test_a_picture_on_a_wall_is_where_the_wall_is():
    assert locate([(100, 80, 220, 160)], np.full((HEIGHT, WIDTH), 3000, ">u2"), CAMERA)[0] == pytest.approx(
        (0, 0, 3), abs=0.02
    )


@pytest.mark.parametrize(
    ("boxes", "depth", "intrinsics", "cause"),
    [
        ([(0, 0, 9, 9)], np.ones((20, 20, 3)), CAMERA, "H x W"),
        ([(0, 0, 9, 9)], np.ones((20, 20), np.uint8), CAMERA, "8 bits"),
        ([(0, 0, 90, 9)], np.ones((20, 20)), CAMERA, "align"),
        ([(9, 9, 3, 3)], np.ones((20, 20)), CAMERA, "ends before"),
        ([(0, 0, 9, 9)], np.ones((20, 20)), np.zeros(9), "calibrated"),
        ([(0, 0, 9, 9)], np.ones((20, 20)), (1, 2, 3), "fx, fy, cx, cy"),
    ],
)
def test_bad_input_is_named(boxes, depth, intrinsics, cause):
    with pytest.raises(ObjectnessError, match=cause):
        locate(boxes, depth, intrinsics)
