import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from scenes import HEIGHT, RATE, WIDTH, texture
from support import PATIENCE, run, started, write_clip

import objectness
from objectness import ObjectnessError, Proposer, Tracker
from objectness.datasets.mot import read_truth
from objectness.media.stills import encode_picture
from objectness.results.geometry import iou

WORLD, OTHER_WORLD = (texture(seed, 1200, HEIGHT, 60, 150, 6) for seed in (0, 1))
THING = texture(2, 48, 72, (170, 130, 0), (256, 256, 70), 5)


def scene(*lefts, pan=0, world=WORLD):
    """Things in front of a background that has slid `pan` pixels to the left, and their boxes."""
    image = world[:, pan : pan + WIDTH].copy()
    boxes = np.float32([[left, 80, left + 48, 152] for left in lefts]).reshape(-1, 4)
    for left in lefts:
        image[80:152, left : left + 48] = THING
    return image, boxes


def place_of(box, found):
    """The rank of the best box on an object."""
    return int(np.flatnonzero(iou(box, found.xyxy) >= 0.5)[0])


@pytest.fixture
def tracker():
    return Tracker(Proposer(top_k=20, threads=1))


@pytest.mark.parametrize("pan", [0, 9])
@pytest.mark.parametrize("numbers", [range(30), [0, 1, 2, 4, 5, 8, 9, 13, 14, 15, 18, 22, 23, 26, 29]])
def test_an_id_follows_its_object_with_its_age_and_velocity(tracker, pan, numbers):
    ids = []
    for number in numbers:
        image, [box] = scene(40 + 4 * number, pan=pan * number)
        found = tracker(image, number / RATE)
        ids.append(found.ids[place_of(box, found)])
    assert len(set(ids[3:])) == 1
    best = place_of(box, found)
    assert iou(box, found.xyxy[best]) > 0.7
    assert found.velocities[best] == pytest.approx((4 * RATE, 0), abs=15)
    assert 25 / RATE <= found.ages[best] <= 30 / RATE


@pytest.mark.parametrize("pan", [0, 5])
@pytest.mark.parametrize("mover", [0, 1])
def test_what_moves_against_the_background_ranks_above_its_twin(tracker, pan, mover):
    for number in range(20):
        lefts = [160 - pan * number, 330 - pan * number]
        lefts[mover] += (3 if mover and pan else -3) * number
        image, boxes = scene(*lefts, pan=pan * number)
        found = tracker(image)
    assert place_of(boxes[mover], found) < place_of(boxes[1 - mover], found)


def test_an_object_that_stops_is_kept(tracker):
    ids = set()
    for number in range(3, 90):
        image, [box] = scene(40 + 4 * min(number, 15))
        found = tracker(image)
        if number >= 10:
            ids.add(found.ids[place_of(box, found)])
    assert len(ids) == 1
    assert np.abs(found.velocities[place_of(box, found)]).max() < 2


def test_an_id_survives_a_short_occlusion(tracker):
    ids = {}
    for number in range(40):
        image, [box] = scene(40 + 5 * number)
        found = tracker(scene()[0] if 18 <= number < 26 else image)
        if number in (17, 39):
            ids[number] = found.ids[place_of(box, found)]
    assert ids[17] == ids[39]


@pytest.mark.parametrize("change", ["cut", "size", "reset"])
def test_it_starts_afresh_with_new_ids(tracker, change):
    seen = {id_ for number in range(5) for id_ in tracker(scene(40 + number)[0]).ids.tolist()}
    image = scene(45, world=OTHER_WORLD if change == "cut" else WORLD)[0]
    if change == "reset":
        tracker.reset()
    found = tracker(image[:-8] if change == "size" else image)
    assert found.ids.min() > max(seen)
    assert not found.ages.any()


def test_frames_that_arrive_in_a_burst_give_sane_velocities(tracker):
    for number in range(3):
        image, [box] = scene(40 + 4 * number)
        found = tracker(image, number * 1e-6)
    assert np.abs(found.velocities[place_of(box, found)]).max() < 500


def test_a_jump_in_exposure_is_not_a_cut(tracker):
    image = scene(40)[0]
    first = tracker(image)
    assert first.ids[0] in tracker(np.minimum(image, 225) + 30).ids


@pytest.mark.parametrize("method", ["ranked", "bing", "bing-e"])
def test_any_method_gives_valid_steady_boxes(method):
    tracker = Tracker(Proposer(method, 20, min_size=20, ignore=[(300, 0, 400, 240)]))
    results = [tracker(scene(40 + 2 * number, pan=number)[0]) for number in range(12)]
    for found in results:
        assert len(set(found.ids.tolist())) == len(found) == len(found.ages) == len(found.velocities) == 20
        assert (np.diff(found.scores) <= 0).all()
        assert 0 <= found.scores[-1] <= found.scores[0] <= 1
        assert (found.xyxy[:, 2:] - found.xyxy[:, :2] >= 20).all()
        assert (found.xyxy[:, [0, 2]].mean(1) <= 300).all()
    assert np.mean([np.isin(a.ids, b.ids).mean() for a, b in pairwise(results)]) > 0.8


@pytest.mark.parametrize("shape", [(1, 1), (9, 4000), (4000, 9), (13, 21), (120, 160)])
@pytest.mark.parametrize("flat", [False, True])
def test_odd_frames_give_boxes_inside_them(tracker, shape, flat):
    random = np.random.default_rng(0)
    for time in (0, 1e-9, 0.1, 1e9):
        found = tracker(random.integers(0, 1 if flat else 256, shape, np.uint8), time)
        assert ((found.xyxy >= 0) & (found.xyxy <= shape[::-1] * 2)).all()
        assert np.isfinite(found.velocities).all()


def test_threads_and_instruction_sets_do_not_change_the_result(use_level):
    def last_result(threads):
        tracker = Tracker(Proposer(top_k=50, threads=threads))
        *_, found = (tracker(scene(40 + 3 * number, pan=2 * number)[0]) for number in range(5))
        return [part.tolist() for part in (found.xyxy, found.scores, found.ids, found.velocities)]

    wanted = last_result(1)
    use_level()
    assert last_result(2) == last_result(3) == wanted


def test_misuse_is_refused_and_costs_nothing(tracker):
    image = scene(40)[0]
    first = tracker(image, 5.0)
    for time, cause in ((5.0, "must increase"), (float("nan"), "a number"), (float("inf"), "finite")):
        with pytest.raises(ObjectnessError, match=cause):
            tracker(image, time)
    with pytest.raises(ObjectnessError, match="another Proposer"):
        tracker.advance(Tracker().analyse(image))
    assert tracker(image).ids[0] == first.ids[0]


@pytest.fixture(scope="module")
def sequence(tmp_path_factory):
    """In MOTChallenge's own layout."""
    return write_sequence(tmp_path_factory.mktemp("mot") / "walk", 12)


def write_sequence(root, frames):
    for folder in ("img1", "gt"):
        (root / folder).mkdir(parents=True)
    rows = []
    for number in range(frames):
        image, [(left, top, _, _)] = scene(40 + 4 * number)
        (root / "img1" / f"{number + 1:06}.png").write_bytes(encode_picture(image, "png"))
        rows += [f"{number + 1},1,{left + 1},{top + 1},48,72,1,1,1", f"{number + 1},2,1,1,5,5,0,1,1"]
    (root / "gt" / "gt.txt").write_text("\n".join(rows))
    (root / "seqinfo.ini").write_text("[Sequence]\nframeRate=30\n")
    return root


def test_it_is_on_for_ranked_on_video_unless_told_otherwise(sequence, short_clip):
    def tracked(*arguments, **options):
        return next(objectness.stream(*arguments, **options)).proposals.ids is not None

    assert tracked(short_clip)
    assert tracked(short_clip, "bing", temporal=True)
    assert tracked(sequence / "img1", temporal=True)
    assert not tracked(short_clip, temporal=False)
    assert not tracked(short_clip, "bing")
    assert not tracked(sequence / "img1")


def test_evaluate_scores_a_sequence(sequence):
    figures = json.loads(run("evaluate", sequence.parent, "--json").stdout)["by sequence"]["walk"]
    assert figures["R50@10"] == figures["ID recall@20"] == 100
    untracked = json.loads(run("evaluate", sequence, "--no-temporal", "--json").stdout)["overall"]["mean"]
    assert untracked["ID recall@20"] == 0
    assert untracked["steady@20"] < figures["steady@20"]


def test_truth_as_people_save_it(tmp_path):
    file = tmp_path / "gt.txt"
    file.write_bytes(
        b'\xef\xbb\xbf2, 7, 11, 21, 5, 6,\r\n\r\n"1",7,1.5,1,5,6,1,-1,0.2,-1\r\n1,8,1,1,5,6,1,1,0.2\r\n'
    )
    truth = read_truth(file)
    assert truth.indices.tolist() == [0, 1]
    assert truth.xyxy.tolist() == [[0.5, 0, 5.5, 6], [10, 20, 15, 26]]
    for delimiter in (";", "\t", "  "):
        file.write_text("1,7,1.5,1,5,6,".replace(",", delimiter))
        assert read_truth(file).xyxy.tolist() == [[0.5, 0, 5.5, 6]]
    for text, cause in (
        ("1;7;1,5;1;5;6", "line 1"),
        ("1\t7\t1,5\t1\t5\t6", "line 1"),
        ("0,7,1,1,5,6", "from 1"),
        ("1,7,1,1,-5,6", "negative"),
        ("", "no boxes"),
    ):
        file.write_text(text)
        with pytest.raises(ObjectnessError, match=cause):
            read_truth(file)


def test_truth_for_a_longer_clip_is_refused(tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", frames=3)
    clip.with_suffix(".txt").write_text("9,1,1,1,5,5\n")
    result = run("evaluate", clip)
    assert result.returncode == 1
    assert "frame 9, past its last" in result.stderr


def test_the_bytetrack_recipe_follows_an_object_from_the_bus(endpoint, tmp_path):
    sequence = write_sequence(tmp_path / "walk", 36)
    recipe = Path(__file__).parents[1] / "pipelines" / "bytetrack.py"
    with started("stream", sequence / "img1", "--temporal", "--publish", endpoint):
        subprocess.run(
            [sys.executable, recipe, tmp_path / "tracks.txt", endpoint], check=True, timeout=2 * PATIENCE
        )
    tracks, truth = read_truth(tmp_path / "tracks.txt"), read_truth(sequence / "gt" / "gt.txt")
    on_object = iou(tracks.xyxy, truth.xyxy[tracks.indices]) >= 0.5
    assert on_object.sum() >= 28
    assert len(set(tracks.ids[on_object])) == 1


def test_quality_on_real_clips(shared):
    figures = json.loads(run("evaluate", shared / "video", "--json").stdout)["overall"]["mean"]
    floors = {"R50@10": 83, "R70@10": 61, "ID recall@20": 67, "steady@20": 85}
    assert all(figures[name] >= floor for name, floor in floors.items()), figures


def test_boxes_past_those_that_are_followed_are_new_in_each_frame():
    image = np.random.default_rng(0).integers(0, 256, (600, 800, 3), np.uint8)
    tracker = Tracker(Proposer("bing", 3000, size=800))
    first, second = tracker(image), tracker(image)
    assert 2000 < len(second) == len(set(second.ids.tolist())) == len(second.ages) == len(second.velocities)
    assert second.ids[2000:].min() > first.ids.max() >= second.ids[0]
    assert (np.diff(second.scores) <= 0).all()
