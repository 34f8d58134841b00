import dataclasses

import numpy as np
import pytest
import supervision as sv
from support import numbered_picture

import objectness
from objectness import ObjectnessError, Proposals


def boxes(*xyxy):
    return Proposals(np.float32(xyxy).reshape(-1, 4), np.linspace(0.9, 0.8, len(xyxy), dtype=np.float32))


def test_supervision_draws_filters_and_traces_the_boxes():
    found = dataclasses.replace(
        boxes([20, 30, 60, 70], [100, 40, 150, 110]),
        ids=np.array([4, 9]),
        ages=np.float32([1, 0]),
        velocities=np.float32([[1, 2], [3, 4]]),
    )
    detections = objectness.to_supervision(found)
    blank = np.zeros((120, 160, 3), np.uint8)
    drawn = sv.BoxAnnotator(color_lookup=sv.ColorLookup.TRACK).annotate(blank.copy(), detections)
    assert drawn[30, 40].any()
    assert not drawn[50, 40].any()
    assert tuple(drawn[30, 40]) != tuple(drawn[40, 120])
    assert sv.LabelAnnotator().annotate(blank.copy(), detections).any()
    tracer = sv.TraceAnnotator()
    tracer.annotate(blank.copy(), detections)
    detections.xyxy += 5
    assert tracer.annotate(blank.copy(), detections).any()
    assert found.xyxy[0, 0] == 20
    young = detections[detections["age"] < 1]
    assert (young.tracker_id.tolist(), young["velocity"].tolist()) == ([9], [[3, 4]])


@pytest.mark.parametrize("count", [0, 3])
def test_supervision_takes_a_proposers_result_as_it_is(count):
    image = numbered_picture(0)
    found = objectness.Proposer()(image)[:count]
    detections = objectness.to_supervision(found)
    np.testing.assert_array_equal(detections.confidence, found.scores)
    assert (sv.BoxAnnotator().annotate(image.copy(), detections) != image).any() == bool(count)


def test_crops_hold_the_boxes_contents():
    image = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)
    image[60:, :80] = (200, 100, 0)
    found = boxes([10, 20, 42, 36], [0, 60, 80, 120], [5.2, 100.1, 5.3, 100.2])
    batch = objectness.crops(image, found, (32, 16))
    assert (batch.shape, batch.dtype, batch.flags.c_contiguous) == ((3, 16, 32, 3), np.uint8, True)
    np.testing.assert_array_equal(batch[0], image[20:36, 10:42])
    assert np.abs(batch[1:].astype(int) - (200, 100, 0)).max() <= 2
    np.testing.assert_array_equal(
        objectness.crops(image[..., ::-1], found, (32, 16), channel_order="bgr"), batch
    )
    assert objectness.crops(image, found[:0]).shape == (0, 224, 224, 3)


def test_a_margin_stops_at_the_images_edge():
    image = np.random.default_rng(0).integers(0, 256, (50, 50, 3), np.uint8)
    batch = objectness.crops(image, boxes([5, 20, 25, 40]), (35, 40), margin=0.5)
    np.testing.assert_array_equal(batch[0], image[10:, :35])


def test_shrunken_crops_do_not_alias():
    stripes = np.tile(np.uint8([0, 255]), (600, 300))
    assert (
        np.abs(objectness.crops(stripes, boxes([0, 0, 600, 600]), 50)[:, :, 1:-1].astype(int) - 128).max() < 3
    )


@pytest.mark.parametrize(
    ("box", "options", "cause"),
    [
        ([0, 0, 9, 9], {"size": 0}, "size must be"),
        ([0, 0, 9, 9], {"size": (8, 8, 3)}, "size must be"),
        ([0, 0, 9, 9], {"margin": float("nan")}, "margin must be"),
        ([200, 0, 300, 9], {}, "outside the image"),
        ([np.nan, 0, 9, 9], {}, "outside the image"),
    ],
)
def test_crops_that_cannot_be_made_are_refused(box, options, cause):
    with pytest.raises(ObjectnessError, match=cause):
        objectness.crops(numbered_picture(0), boxes(box), **options)
