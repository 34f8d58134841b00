"""One box a thing, one id a life, and one event a happening."""

import itertools
import queue
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import (
    BLUE,
    HEIGHT,
    LAWN,
    PASSAGE,
    RATE,
    RED,
    WIDTH,
    ZONES,
    ball,
    passage,
    picture,
    story,
    texture,
)
from support import PATIENCE, still_life

from objectness import ObjectnessError, Proposer, Tracker, _core, stream
from objectness.media.picture import Picture
from objectness.results.geometry import iou


def box(left, top, size=(48, 72)):
    return np.float32([left, top, left + size[0], top + size[1]])


def id_at(frame, *place):
    [found] = frame.objects.ids[iou(box(*place), frame.objects.xyxy) >= 0.5]
    return found


def noisy(images, spread=3):
    noise = np.random.default_rng(0).normal(0, spread, (7, HEIGHT, WIDTH, 3))
    return [(image + noise[n % 7]).clip(0, 255).astype(np.uint8) for n, image in enumerate(images)]


def test_a_still_has_one_box_a_thing_whatever_top_k_is():
    found = Proposer().objects(still_life())
    truth = np.float32([[35, 55, 145, 165], [256, 46, 324, 114], [167, 167, 263, 263], [327, 222, 363, 258]])
    assert sorted(iou(found.xyxy[:, None], truth).argmax(1)) == [0, 1, 2, 3]
    assert iou(found.xyxy[:, None], truth).max(1).min() > 0.8
    assert (found.ids, found.labels) == (None, [None] * 4)
    assert (np.diff(found.scores) <= 0).all()
    for method in ("ranked", "bing", "bing-e", "regions"):
        few, many = (Proposer(method, top_k).with_objects(still_life()) for top_k in (1, 500))
        assert np.array_equal(few[1].xyxy, many[1].xyxy)
        assert np.array_equal(few[0].xyxy, Proposer(method, 1)(still_life()).xyxy)


def test_filters_apply_to_objects():
    assert len(Proposer(min_size=50).objects(still_life())) == 3
    assert len(Proposer(ignore=[(0, 0, 400, 170)]).objects(still_life())) == 2
    assert len(Proposer(min_score=1).objects(still_life())) == 0


@pytest.mark.parametrize("empty", [LAWN, np.zeros_like(LAWN), np.full_like(LAWN, 200)])
def test_an_empty_scene_has_no_objects(empty):
    assert len(Proposer().objects(empty)) == 0
    frames = list(stream(noisy([empty] * 20)))
    assert all(frame.objects.xyxy.shape == (0, 4) == (len(frame.objects.moving), 4) for frame in frames)
    assert story(frames) == []


@pytest.mark.parametrize("rate", [30, 10, 5])
def test_one_passage_gives_one_of_each_event(rate):
    frames = list(stream(noisy(passage(rate)), zones=ZONES, fps=rate))
    assert story(frames) == PASSAGE
    events = {event.kind: event for frame in frames for event in frame.events}
    assert {event.id for event in events.values()} == {1} == {i for f in frames for i in f.objects.ids}
    # The box's middle is at 120 t - 46.
    for kind, due, patience in (
        ("appeared", 70, 0.5),
        ("entered", 166, 0.6),
        ("exited", 306, 0.6),
        ("crossed", 346, 0.4),
    ):
        assert events[kind].time < due / 120 + patience
        assert kind == "appeared" or events[kind].time > due / 120
    assert events["crossed"].direction == "leftward"
    inside = [frame.time for frame in frames if frame.counts == {"yard": 1}]
    assert (inside[0], inside[-1] + 1 / rate) == pytest.approx(
        (events["entered"].time, events["exited"].time)
    )
    middle = frames[2 * rate].objects
    assert middle.moving.tolist() == [True]
    assert middle.velocities[0] == pytest.approx((120, 0), abs=20)


def test_lingering_on_a_line_or_an_outline_gives_no_chatter():
    zones = {"line": [(200, 230), (200, 0)], "half": [(200, 0), (400, 0), (400, 240), (200, 240)]}
    lefts = [*range(100, 176, 4), *(176 + 4 * np.sin(np.arange(150) / 6)), *range(176, 280, 4)]
    frames = list(stream([picture((RED, left, 100)) for left in lefts], zones=zones))
    kinds = [kind for kind, _ in story(frames)]
    assert sorted(kinds) == ["appeared", "crossed", "entered", "exited", "left"]
    assert [event.kind for event in frames[-1].events] == ["exited", "left"]
    assert [e.direction for frame in frames for e in frame.events if e.direction] == ["rightward"]


def test_going_round_a_line_is_no_crossing():
    assert ("crossed", "short") not in story(
        stream(passage(10), zones={"short": [(200, 0), (200, 90)]}, fps=10)
    )


def test_a_zone_along_the_lower_edge_holds_what_the_edge_cuts_off():
    frames = stream([picture((RED, 150 + n, 190)) for n in range(30)], zones=ZONES)
    assert ("entered", "yard") in story(frames)


def test_what_stands_for_ten_seconds_has_stopped_once_and_stays():
    lefts = [min(8 * number, 200) for number in range(260)]
    frames = list(stream(noisy([picture((BLUE, 320, 20), (RED, left, 120)) for left in lefts]), fps=10))
    assert [kind for kind, _ in story(frames)] == ["appeared", "appeared", "stopped", "left", "left"]
    [stopped] = (event for frame in frames for event in frame.events if event.kind == "stopped")
    assert stopped.id == id_at(frames[-1], 200, 120) == id_at(frames[10], 80, 120)
    assert 12 < stopped.time < 13.5
    assert not frames[50].objects.moving.any()
    assert not any(frame.objects.moving[frame.objects.ids != stopped.id].any() for frame in frames)


def test_things_that_cross_keep_their_ids():
    images = [picture((BLUE, 330 - 4 * n, 96), (RED, 20 + 4 * n, 100)) for n in range(78)]
    frames = list(stream(images))
    assert id_at(frames[10], 60, 100) == id_at(frames[70], 300, 100)
    assert id_at(frames[10], 290, 96) == id_at(frames[70], 50, 96)
    assert len(story(frames)) == 4


def test_an_id_outlasts_a_second_behind_a_wall():
    images = [picture((RED, 3 * n, 100)) for n in range(115)]
    for image in images:
        image[:, 130:270] = LAWN[:, 130:270]
    frames = list(stream(images))
    assert id_at(frames[15], 45, 100) == id_at(frames[110], 330, 100)
    assert story(frames) == [("appeared", None), ("left", None)]


def test_what_vanishes_has_left_within_three_seconds():
    frames = stream([picture((RED, 100, 100))] * 10 + [LAWN] * 50, fps=10)
    assert 1 < next(e.time for frame in frames for e in frame.events if e.kind == "left") < 4


def test_what_moves_is_an_object_even_if_the_network_does_not_see_it():
    world = texture(3, WIDTH, HEIGHT, 30, 220, 5)
    hidden = texture(4, 40, 40, 30, 220, 5), np.True_
    images = [picture((hidden, 3 * n - 50, 100), background=world) for n in range(90)]
    truth = box(3 * 70 - 50, 100, (40, 40))
    assert iou(truth, Proposer().objects(images[70]).xyxy).max(initial=0) < 0.5
    frame = list(stream(images, top_k=10))[70]
    assert frame.objects.moving[iou(truth, frame.objects.xyxy) > 0.6].tolist() == [True]
    assert iou(truth, frame.proposals.xyxy).max() > 0.6


def test_a_pan_moves_nothing_against_the_background():
    world = picture((RED, 200, 100), background=texture(0, 700, HEIGHT, 70, 130, 8))
    frames = list(stream([world[:, 3 * n : 3 * n + WIDTH] for n in range(50)]))
    assert id_at(frames[10], 170, 100) == id_at(frames[45], 65, 100)
    assert not any(frame.objects.moving.any() for frame in frames)


@pytest.mark.parametrize("light", [lambda n: 1 if n < 20 else 0.3, lambda n: 1 if n < 10 or n % 2 else 0.5])
def test_dimming_and_flicker_end_no_track(light):
    world = texture(0, WIDTH, HEIGHT, 60, 150, 12)
    images = [
        (picture((RED, 40 + 4 * n, 100), background=world) * light(n)).astype(np.uint8) for n in range(50)
    ]
    frames = list(stream(images))
    assert id_at(frames[8], 72, 100) == id_at(frames[45], 220, 100)
    assert frames[45].proposals.ages.max() > 1.4


def test_noise_in_a_bare_scene_is_no_cut():
    grey = np.full_like(LAWN, 60)
    frames = stream(noisy([picture((RED, 40 + 4 * n, 100), background=grey) for n in range(40)], 10))
    assert story(frames) == [("appeared", None), ("left", None)]


def test_a_restart_of_the_clock_or_a_reset_ends_every_life():
    tracker = Tracker(zones=ZONES)
    for _ in range(20):
        tracker(picture((RED, 150, 100)))
    assert (tracker.counts, tracker.objects.ids.tolist()) == ({"yard": 1}, [1])
    tracker.reset()
    tracker(LAWN, 0)
    assert [(event.kind, event.id) for event in tracker.events] == [("exited", 1), ("left", 1)]
    assert (tracker.counts, tracker.end()) == ({"yard": 0}, [])


def test_the_last_frame_has_the_leaving_with_any_kind_of_source():
    images = passage(seconds=2)
    for source, options in (
        (images, {}),
        (iter(images), {}),
        (images, {"max_fps": 7}),
        (images[-20:], {"realtime": True}),
    ):
        *earlier, last = stream(source, zones=ZONES, **options)
        assert story([last])[-2:] == [("exited", "yard"), ("left", None)]
        assert last.index < len(images)
        assert len(last.objects) == 1
        assert ("left", None) not in story(earlier)


def test_a_source_that_waits_for_each_result_is_not_held_up_and_its_end_gets_a_frame():
    handed, frames = queue.SimpleQueue(), []
    handed.put(picture((RED, 100, 100)))
    for frame in stream(_until_none(handed)):
        frames.append(frame)
        handed.put(picture((RED, 100, 100)) if frame.index < 9 else None)
    assert [frame.index for frame in frames] == list(range(11))
    assert story(frames[-1:]) == [("left", None)]
    assert len(frames[-1].objects) == len(frames[-1].proposals) == 0


def _until_none(handed):
    while (image := handed.get(timeout=PATIENCE)) is not None:
        yield image


def test_a_slow_consumer_of_a_camera_gets_every_event():
    def camera():
        for image in passage(seconds=4.5):
            time.sleep(1 / RATE)
            yield image

    frames = [frame for frame in stream(camera(), zones=ZONES, live=True) if not time.sleep(0.1)]
    assert sum(frame.missed for frame in frames) > 30
    assert story(frames) == PASSAGE


@pytest.mark.parametrize(
    ("zones", "cause"),
    [
        ({"a": [(0, 0)]}, "zone a needs"),
        ({"a": [(1, 1), (1, 1)]}, "two different points"),
        ({"a": [(0, 0), (1, 1), (2, 2)]}, "not in one line"),
        ({"a": [0, 0, 9, 9]}, r"\(x, y\) points"),
        ({"a": [(0, 0), (1, float("nan"))]}, r"\(x, y\) points"),
        ({"a": [(0, 0), (1, "2")]}, r"\(x, y\) points"),
        ({"a\nb": [(0, 0), (1, 1)]}, "a zone's name"),
        ([(0, 0), (1, 1)], "mapping"),
        ({str(n): [(0, 0), (1, 1)] for n in range(101)}, "100 zones"),
    ],
)
def test_bad_zones_are_refused_at_once(zones, cause):
    with pytest.raises(ObjectnessError, match=cause):
        stream([LAWN], zones=zones)


def test_zones_switch_tracking_on_unless_it_is_refused():
    assert story(stream(passage(), "bing", zones=ZONES)) == PASSAGE
    with pytest.raises(ObjectnessError, match="temporal"):
        stream([LAWN], zones=ZONES, temporal=False)


@given(st.integers(1, 399), st.integers(1, 299))
def test_adjoining_regions_to_ignore_act_as_one(x, y):
    quarters = [(0, 0, x, y), (x, 0, 400, y), [(0, y), (x, y), (x, 300), (0, 300)], (x, y, 400, 300)]
    assert len(Proposer("bing", ignore=quarters)(still_life())) == 0


def test_a_polygon_is_ignored():
    found = Proposer(ignore=[np.array([(0, 0), (300, 0), (0, 300)])]).objects(still_life())
    assert len(found) == 3
    assert (found.xyxy[:, 0] > 160).all()
    with pytest.raises(ObjectnessError, match="three points"):
        Proposer(ignore=[[(0, 0), (5, 5)]])


def test_max_overlap_still_gives_top_k():
    images = [np.roll(still_life(), 2 * n, 1) for n in range(15)]
    for frame in stream(images, top_k=30, max_overlap=0.3):
        assert len(frame.proposals) == 30
        assert np.triu(iou(frame.proposals.xyxy[:, None], frame.proposals.xyxy), 1).max() <= 0.3


@pytest.mark.parametrize("spread", [0, 3])
def test_an_unchanging_picture_gets_no_new_ids(spread):
    frames = list(stream(noisy([picture((RED, 100, 100))] * 50, spread)))
    assert {tuple(frame.proposals.ids) for frame in frames} == {tuple(frames[0].proposals.ids)}
    assert frames[-1].proposals.ages[0] == pytest.approx(49 / RATE, abs=0.01)
    assert frames[-1].objects.ids.tolist() == [1]


def test_only_unchanged_pictures_are_skipped():
    screen, clock = _core.Screen(Proposer().engine), itertools.count(0, 1 / RATE)

    def admitted(images):
        return [screen.admit(Picture.of(each).pixels, next(clock)) is not None for each in images]

    assert admitted(noisy([LAWN] * 30, 6)) == [True] + [False] * 29
    assert admitted(noisy([picture((ball((200, 200, 200), (6, 6)), 99, 99))], 6)) == [True]
    drift = admitted([LAWN + n // 4 for n in range(40)])
    assert 3 < sum(drift) < 12


def test_the_two_steps_of_a_tracker_give_what_one_call_gives():
    whole, halves = Tracker(), Tracker()
    for image in passage(seconds=1) + [LAWN] * 15:
        assert np.array_equal(whole(image).xyxy, halves.advance(halves.analyse(image)).xyxy)
        assert whole.events == halves.events


def test_threads_and_instruction_sets_do_not_change_objects_or_events(use_level):
    images = noisy(passage(10, 3))

    def result(threads):
        frames = stream(images, zones=ZONES, fps=10, threads=threads)
        return [
            (frame.objects.xyxy.tolist(), frame.objects.scores.tolist(), frame.events) for frame in frames
        ]

    wanted = result(1)
    use_level()
    assert result(3) == wanted
