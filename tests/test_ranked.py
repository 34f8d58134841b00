import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from objectness import ObjectnessError, Proposer
from objectness.datasets.boxes import read_photos
from objectness.media.picture import Picture
from objectness.proposing.model_files import read_model
from objectness.results.geometry import areas, iou


def resized(image, width, height):
    return Picture.of(image).resized(width, height)


@pytest.fixture(scope="module")
def image():
    random = np.random.default_rng(0)
    pixels = resized(random.integers(70, 140, (12, 16, 3), np.uint8), 640, 480)
    for left, top, width, height in random.integers((0, 0, 20, 20), (480, 320, 160, 160), (14, 4)):
        pixels[top : top + height, left : left + width] = random.integers(0, 256, 3)
    return pixels


@pytest.fixture(scope="module")
def photos(shared):
    found = [photo for photo in read_photos(shared / "voc2007", "val")[::8] if len(photo.xyxy)]
    return [(photo.read(), photo.xyxy) for photo in found]


def recall(proposer, scenes, overlap=0.5):
    best = [iou(boxes[:, None], proposer(pixels).xyxy).max(1, initial=0) for pixels, boxes in scenes]
    return (np.concatenate(best) >= overlap).mean()


def test_it_is_the_default_and_its_model_is_small():
    assert Proposer().method == "ranked"
    assert len(read_model("ranked").content) < 5_000_000


def test_fewer_boxes_are_the_first_of_more(image):
    few, many = Proposer(top_k=10)(image), Proposer(top_k=1000)(image)
    assert np.array_equal(few.xyxy, many.xyxy[:10])
    assert len(many) > 500
    assert (np.diff(many.scores) <= 0).all()


@pytest.mark.parametrize("size", [None, 1100])
def test_threads_and_instruction_sets_do_not_change_the_result(image, use_level, size):
    def result(threads):
        found = Proposer(top_k=300, threads=threads, size=size)(resized(image, 1101, 403))
        return found.xyxy.tolist(), found.scores.tolist()

    wanted = result(1)
    use_level()
    assert result(2) == result(3) == wanted


def test_earlier_frames_other_threads_and_pickling_leave_no_trace(image):
    frames = [resized(image, *size) for size in ((640, 480), (97, 333), (5, 3), (499, 31), (320, 200))] * 3
    proposer = pickle.loads(pickle.dumps(Proposer()))
    with ThreadPoolExecutor(3) as pool:
        for frame, found in zip(frames, pool.map(proposer, frames), strict=True):
            assert np.array_equal(found.xyxy, Proposer()(frame).xyxy)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (9, 4000), (4000, 9), (375, 500), (1500, 2000)])
@pytest.mark.parametrize("flat", [False, True])
def test_odd_frames_give_valid_boxes(shape, flat):
    found = Proposer(size=2000)(np.random.default_rng(0).integers(0, 1 if flat else 256, shape, np.uint8))
    assert ((found.xyxy >= 0) & (found.xyxy <= shape[::-1] * 2)).all()
    assert (areas(found.xyxy) > 0).all()
    assert ((found.scores >= 0) & (found.scores <= 1)).all()


def test_an_empty_scene_has_no_likely_box():
    random = np.random.default_rng(0)
    wall = np.linspace(90, 160, 640) + random.normal(0, 2, (480, 640))
    gravel = resized(random.integers(60, 180, (160, 213), np.uint8), 640, 480)
    for empty in (
        np.zeros((480, 640), np.uint8),
        np.full((90, 120), 255, np.uint8),
        wall.astype(np.uint8),
        gravel,
    ):
        assert len(Proposer(min_score=0.4)(empty)) == 0


def sides(xyxy):
    return xyxy[:, 2:] - xyxy[:, :2]


FILTERS = {
    "min_size": (160, lambda xyxy: sides(xyxy).min() >= 160),
    "max_size": (60, lambda xyxy: sides(xyxy).max() <= 60),
    "min_aspect": (1.8, lambda xyxy: np.divide(*sides(xyxy).T).min() >= 1.8),
    "max_aspect": (0.6, lambda xyxy: np.divide(*sides(xyxy).T).max() <= 0.6),
    "max_overlap": (0.2, lambda xyxy: np.triu(iou(xyxy[:, None], xyxy), 1).max() <= 0.2),
    "ignore": (np.array([[0, 0, 400, 480]]), lambda xyxy: xyxy[:, [0, 2]].mean(1).min() >= 400),
}


@pytest.mark.parametrize("method", ["ranked", "bing", "bing-e"])
@pytest.mark.parametrize("name", FILTERS)
def test_filters_apply_before_top_k(image, method, name):
    value, holds = FILTERS[name]
    assert not holds(Proposer(method, 100)(image).xyxy)
    found = Proposer(method, 15, **{name: value})(image)
    assert len(found) == 15
    assert holds(found.xyxy)


def test_min_score_cuts_the_list(image):
    everything = Proposer()(image)
    assert (
        len(Proposer(min_score=everything.scores[5])(image))
        == (everything.scores >= everything.scores[5]).sum()
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "rank"}, "one of ranked"),
        ({"top_k": 0}, "top_k"),
        ({"top_k": "10"}, "top_k"),
        ({"threads": -1}, "threads"),
        ({"size": 8}, "size must be"),
        ({"min_score": 50}, "min_score"),
        ({"min_size": float("nan")}, "min_size"),
        ({"min_size": 50, "max_size": 20}, "max_size"),
        ({"ignore": [(10, 10, 5, 20)]}, "x1 < x2"),
        ({"ignore": (0, 0, 5, 5)}, "ignore"),
        ({"topk": 5}, "topk"),
        ({"model": read_model("bing")}, '"bing" model'),
        ({"model": "missing.safetensors"}, "missing.safetensors"),
    ],
)
def test_bad_settings_are_refused_by_name(options, cause):
    with pytest.raises(ObjectnessError, match=cause):
        Proposer(**options)


def test_the_first_ten_boxes_find_most_objects(photos):
    assert recall(Proposer(top_k=10), photos) > 0.55


def test_boxes_are_tight(photos):
    """Without the RoI head's adjustments, recall at IoU 0.5 hardly falls. These do."""
    assert recall(Proposer(top_k=10), photos, 0.7) > 0.42
    assert recall(Proposer(), photos, 0.7) > 0.65


def test_recall_holds_off_centre(photos):
    """Each photograph is pushed into a corner of a frame of scenery twice its area."""
    moved = []
    for number, (pixels, boxes) in enumerate(photos):
        height, width, _ = pixels.shape
        frame = resized(pixels[: height // 8, : width // 8], 700, 700)
        left, top = number % 2 * (700 - width), number // 2 % 2 * (700 - height)
        frame[top : top + height, left : left + width] = pixels
        moved.append((frame, boxes + np.float32([left, top] * 2)))
    assert recall(Proposer(), moved) > recall(Proposer(), photos) - 0.08


def mosaics(photos, across):
    side = 1000 // across
    for start in range(0, len(photos) - across**2 + 1, across**2):
        frame, truth = np.empty((across * side, across * side, 3), np.uint8), []
        for place, (pixels, boxes) in enumerate(photos[start : start + across**2]):
            top, left = (side * n for n in divmod(place, across))
            frame[top : top + side, left : left + side] = resized(pixels, side, side)
            truth.append(
                boxes * np.float32([side / pixels.shape[1], side / pixels.shape[0]] * 2)
                + np.float32([left, top] * 2)
            )
        yield frame, np.concatenate(truth)


def test_recall_holds_in_mosaics(photos):
    assert recall(Proposer(top_k=400), mosaics(photos, 2)) > recall(Proposer(), photos) - 0.12


def test_a_larger_size_finds_smaller_objects_and_keeps_large_ones(photos):
    small = [(frame, boxes[areas(boxes) < 32**2]) for frame, boxes in mosaics(photos, 4)]
    assert recall(Proposer(top_k=1000, size=1000), small) > recall(Proposer(top_k=1000), small) + 0.1
    large = [(frame, boxes[areas(boxes) > 400**2]) for frame, boxes in mosaics(photos, 1)]
    assert recall(Proposer(size=1000), large) > recall(Proposer(), large) - 0.04


def test_a_size_above_the_pictures_own_finds_smaller_objects(photos):
    tiny = [(resized(frame, 300, 300), 0.3 * boxes) for frame, boxes in mosaics(photos, 4)]
    assert recall(Proposer(top_k=300, size=1000), tiny) > recall(Proposer(top_k=300), tiny) + 0.05


def test_a_panorama_keeps_its_recall(photos):
    def side_by_side(group):
        tiles = [resized(pixels, 500, 375) for pixels, _ in group]
        boxes = [
            boxes * np.float32([500 / pixels.shape[1], 375 / pixels.shape[0]] * 2) + [500 * place, 0] * 2
            for place, (pixels, boxes) in enumerate(group)
        ]
        return np.hstack(tiles), np.concatenate(boxes)

    panoramas = [side_by_side(photos[start : start + 5]) for start in range(0, len(photos) - 4, 5)]
    assert recall(Proposer(top_k=500), panoramas) > recall(Proposer(), photos) - 0.12
