import gc
import sys

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from objectness import ObjectnessError
from objectness.media.picture import Orientation, Picture
from objectness.sources import read_image

RGB = np.random.default_rng(0).integers(0, 256, (37, 83, 3), np.uint8)
RGBA = np.dstack([RGB, RGB[..., 0]])
LAYOUTS = {
    "fortran": np.asfortranarray(RGB),
    "alpha": RGBA,
    "alpha cut off": RGBA[..., :3],
    "reversed channels": RGB[..., ::-1].copy()[..., ::-1],
    "reversed with alpha": RGBA[..., ::-1].copy()[..., ::-1],
    "upside down": RGB[::-1].copy()[::-1],
    "mirrored": RGB[:, ::-1].copy()[:, ::-1],
    "every other pixel": RGB.repeat(2, 0).repeat(2, 1)[::2, ::2],
    "channels first": RGB.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    "read-only": np.frombuffer(RGB.tobytes(), np.uint8).reshape(RGB.shape),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("size", [None, 40])
def test_memory_layout_does_not_change_the_pixels(layout, size):
    expected = Picture.of(RGB).to_ndarray(size) if size else RGB
    assert np.array_equal(Picture.of(LAYOUTS[layout]).to_ndarray(size), expected)
    assert np.array_equal(Picture.of(LAYOUTS[layout], "bgr").to_ndarray(size), expected[..., ::-1])


def test_grey_and_broadcast_arrays_fill_all_channels():
    grey = RGB[..., 1]
    expected = np.dstack([grey] * 3)
    assert np.array_equal(Picture.of(grey).to_ndarray(), expected)
    assert np.array_equal(Picture.of(np.broadcast_to(grey[..., None], RGB.shape)).to_ndarray(), expected)


def test_a_quarter_turn():
    turned = Picture.of(RGB, orientation=Orientation(flip_y=True, transpose=True))
    assert (turned.width, turned.height) == (37, 83)
    assert np.array_equal(turned.to_ndarray(), np.rot90(RGB, -1))


@pytest.mark.parametrize(
    "name", ["yuv420p", "yuvj422p", "yuv444p", "nv12", "nv21", "yuv420p10le", "yuyv422", "bgra", "gbrp"]
)
@pytest.mark.parametrize("matrix", ["ITU601", "ITU709"])
def test_frames_give_back_the_colours_they_were_made_from(name, matrix):
    y, x = np.mgrid[:96, :128]
    smooth = np.dstack([2 * x, 255 - 2 * y, 20 + x + y]).astype(np.uint8)
    frame = av.VideoFrame.from_ndarray(smooth, "rgb24")
    colour_range = "JPEG" if name.startswith("yuvj") else "MPEG"
    frame = frame.reformat(format=name, dst_colorspace=matrix, dst_color_range=colour_range)
    assert np.abs(Picture.of(frame).to_ndarray() - smooth.astype(int)).mean() < 1.5


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (RGB.astype(np.complex64), "complex64"),
        (RGB[..., :2], r"\(37, 83, 2\)"),
        (RGB[None], "shape"),
        (RGB[:0], "empty"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "limit"),
        (np.zeros((1, 300_000), np.uint8), "a side"),
        ("photo.jpg", "not str"),
        (None, "NoneType"),
    ],
)
def test_bad_images_are_refused_by_cause(image, cause):
    with pytest.raises(ObjectnessError, match=cause):
        Picture.of(image).to_ndarray()


@pytest.fixture
def mirrored_frame(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 2
    Image.fromarray(RGB).save(tmp_path / "mirrored.png", exif=exif)
    with av.open(str(tmp_path / "mirrored.png")) as container:
        return next(container.decode(video=0))


def test_a_frames_mirroring_is_read(mirrored_frame):
    assert np.array_equal(Picture.of(mirrored_frame).to_ndarray(), RGB[:, ::-1])


def test_a_frame_is_freed_at_once_and_not_by_the_collector(mirrored_frame):
    gc.disable()
    try:
        holders = sys.getrefcount(mirrored_frame)
        Picture.of(mirrored_frame)
        assert sys.getrefcount(mirrored_frame) == holders
    finally:
        gc.enable()


@pytest.mark.parametrize("suffix", ["png", "webp", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_in_any_format(tmp_path, suffix, orientation):
    stored = Image.fromarray(RGB)
    stored.getexif()[0x0112] = orientation
    stored.save(tmp_path / f"turned.{suffix}", exif=stored.getexif(), lossless=True)
    assert np.array_equal(read_image(tmp_path / f"turned.{suffix}"), ImageOps.exif_transpose(stored))
