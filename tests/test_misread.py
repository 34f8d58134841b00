"""Ordinary files that are easily misread: those of `shared/data/misread`, and others of their kinds."""

import shutil

import av
import numpy as np
import pytest
from PIL import Image
from support import numbered_picture, run, write_clip

import objectness
from objectness import ObjectnessError, Proposer
from objectness.sources import open_source, read_image

BALL = np.array([280, 130, 440, 290])


@pytest.fixture
def misread(shared):
    return shared / "misread"


def score_on_the_ball(found):
    on_it = np.abs(found.xyxy - BALL).max(1) < 20
    return found.scores[on_it].max(initial=0)


def frames_of(source, **options):
    return list(objectness.stream(source, "bing", 1, size=64, **options))


@pytest.mark.parametrize("name", ["tiled.tif", "jpeg-compressed.tif", "phone-grid.heic"])
def test_stills_have_their_pixels_by_every_route(misread, name, tmp_path):
    plain = read_image(misread / "plain.png").astype(int)
    nameless = shutil.copy(misread / name, tmp_path / "picture")
    streamed = [frames_of(each)[0].to_ndarray() for each in (misread / name, nameless, tmp_path)]
    for image in (read_image(misread / name), *streamed):
        assert np.abs(image - plain).mean() < 4


def test_a_narrow_range_is_stretched(misread):
    proposer, grey = Proposer(), np.asarray(Image.open(misread / "plain.png").convert("L"))
    counts = np.asarray(Image.open(misread / "thermal-16-bit.png"))
    sure = score_on_the_ball(proposer(grey))
    for image in (read_image(misread / "thermal-16-bit.png"), counts, counts / np.float32(100)):
        assert score_on_the_ball(proposer(image)) > 0.9 * sure > 0.3


def test_the_stretch_is_steady_when_something_hot_comes_in(tmp_path):
    counts = (8000 + np.add.outer(np.arange(120), 3 * np.arange(160))).astype(np.uint16)
    with av.open(str(tmp_path / "thermal.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 30, width=160, height=120, pix_fmt="gray16le")
        for number in range(20):
            counts[:20, :20] = 8000 + 900 * (number >= 10)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(counts, "gray16le")))
    greys = [int(frame.to_ndarray()[100, 100, 0]) for frame in frames_of(tmp_path / "thermal.mkv", threads=4)]
    assert greys[0] > 100
    assert np.abs(np.diff(greys)).max() <= 2


def test_a_picture_that_is_cut_short(misread):
    assert "cut short" in run("propose", misread / "half.jpg").stderr
    with pytest.raises(ObjectnessError, match="cut short"):
        frames_of(misread / "half.jpg")


def test_transparent_pixels_hide_what_is_under_them(misread):
    assert score_on_the_ball(frames_of(misread / "cut-out.png")[0].proposals) == 0
    assert np.ptp(read_image(misread / "cut-out.png")[150:270, 320:400]) == 0


def test_a_folder_says_what_it_leaves_out(tmp_path, caplog):
    for name, kind in [("1.avif", "AVIF"), ("2.jfif", "JPEG"), ("3", "PNG")]:
        Image.fromarray(numbered_picture(1)).save(tmp_path / name, kind)
    (tmp_path / "notes.txt").write_text("notes")
    assert [frame.file for frame in frames_of(tmp_path)] == ["1.avif", "2.jfif", "3"]
    assert "left out 1 files that are not images: .txt" in caplog.text


def test_a_valid_file_of_another_kind_is_named(tmp_path):
    Image.fromarray(numbered_picture(1)).save(tmp_path / "scan.pdf")
    for read in (read_image, frames_of):
        with pytest.raises(ObjectnessError, match=r"of the kind.*(PDF|Portable)"):
            read(tmp_path / "scan.pdf")


def test_the_stream_that_a_player_would_take(misread):
    assert [(f.width, f.height) for f in frames_of(misread / "thumbnail-first.mp4")] == [(512, 384)] * 25


def test_fps_times_a_file_without_timestamps(misread, tmp_path):
    for path in (misread / "raw.mjpeg", write_clip(tmp_path / "raw.h264")):
        assert frames_of(path, fps=5)[10].time == pytest.approx(2)


def test_fps_on_timed_video_points_to_max_fps(short_clip, caplog):
    assert frames_of(short_clip, fps=5)[30].time == pytest.approx(1)
    assert "max_fps" in caplog.text
    assert [frame.index for frame in frames_of(short_clip, max_fps=10)] == list(range(0, 40, 3))


def test_a_clock_that_restarts(misread, caplog):
    frames = frames_of(misread / "clock-restart.ts")
    assert np.diff([frame.time for frame in frames]) == pytest.approx([0.04] * 49)
    assert [frame.index for frame in frames if frame.discontinuity] == [25]
    assert not caplog.text


def test_a_hole_keeps_the_numbers(misread):
    frames = frames_of(misread / "hole.ts")
    assert (frames[-1].index, sum(frame.missed for frame in frames)) == (199, 200 - len(frames))
    assert len(frames) < 200


def noisy_clip(path, ticks=range(150), b_frames=0, sound=False):
    random = np.random.default_rng(0)
    with av.open(
        str(path), "w", container_options={"cluster_time_limit": "300"} if sound else {}
    ) as container:
        stream = container.add_stream("libx264", 25, {"g": "10", "bf": str(b_frames)}, width=96, height=64)
        audio = container.add_stream("mp2", 32_000, layout="mono") if sound else None
        for tick in ticks:
            frame = av.VideoFrame.from_ndarray(random.integers(0, 256, (64, 96, 3), np.uint8), "rgb24")
            frame.pts = tick
            container.mux(stream.encode(frame))
            if audio:
                samples = av.AudioFrame.from_ndarray(np.zeros((1, 1280), np.int16), "s16", "mono")
                samples.sample_rate, samples.pts = 32_000, 1280 * tick
                container.mux(audio.encode(samples))
        container.mux(stream.encode(None))
    return path


@pytest.mark.parametrize("filled", [False, True])
@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize(("name", "sound"), [("a.ts", False), ("a.mkv", False), ("a.mkv", True)])
def test_other_holes(tmp_path, name, sound, b_frames, filled):
    data = noisy_clip(tmp_path / name, b_frames=b_frames, sound=sound).read_bytes()
    start, end = (int(len(data) * share) // 188 * 188 for share in (0.4, 0.55))
    (tmp_path / name).write_bytes(data[:start] + bytes(filled * (end - start)) + data[end:])
    frames = frames_of(tmp_path / name)
    assert len(frames) < 140
    assert [frame.index for frame in frames] == [round(25 * frame.time) for frame in frames]


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mp4"])
def test_a_variable_rate_is_no_loss(tmp_path, name, caplog):
    frames = frames_of(noisy_clip(tmp_path / name, [*range(30), *range(100, 160, 3), *range(400, 410)]))
    assert [frame.index for frame in frames] == list(range(60))
    assert not caplog.text


@pytest.mark.parametrize(("name", "sound"), [("a.ts", False), ("a.mkv", False), ("a.mkv", True)])
def test_damage_shows_in_the_exit_status(tmp_path, name, sound):
    data = noisy_clip(tmp_path / name, range(50), sound=sound).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) // 2 + 1])
    result = run("stream", tmp_path / name, "--method", "bing", "-o", "-")
    assert (result.returncode, "is damaged" in result.stderr) == (3, True)
    assert len(result.stdout.splitlines()) > 15


def test_damage_shows_in_a_batch_and_when_it_is_resumed(misread, tmp_path):
    from objectness.batch import run_batch

    for _ in range(2):
        result = run_batch(misread / "hole.ts", tmp_path, {"method": "bing", "size": 64})
        assert list(result.damaged) == [str(misread / "hole.ts")]
    assert run("batch", misread / "hole.ts", "-o", tmp_path, "--method", "bing", "--size", 64).returncode == 3


def test_drawn_video_keeps_the_shape_of_its_pixels(misread, tmp_path):
    assert run("stream", misread / "wide-pixels.mp4", "-o", tmp_path / "drawn.mp4").returncode == 0
    with av.open(str(tmp_path / "drawn.mp4")) as container:
        assert float(container.streams.video[0].display_aspect_ratio) == pytest.approx(4 / 3)


def test_a_ros_1_bag(misread):
    frames = frames_of(misread / "ros1.bag", input_options={"topic": "/front"})
    assert [(frame.width, round(frame.time, 3)) for frame in frames] == [(512, n / 10) for n in range(10)]


@pytest.mark.parametrize("metadata", [None, "", "rosbag2_bagfile_information:\n  message_count: 0\n"])
def test_a_bag_whose_metadata_is_lost(misread, tmp_path, metadata):
    shutil.copyfile(misread / "bag-without-metadata/a_0.mcap", tmp_path / "a_0.mcap")
    if metadata is not None:
        (tmp_path / "metadata.yaml").write_text(metadata)
    assert len(frames_of(tmp_path)) == 3


@pytest.mark.parametrize("name", ["coco-windows-paths", "coco-empty-box", "coco-exif-size"])
def test_labels_as_tools_export_them(misread, name, caplog):
    from objectness.datasets.boxes import read_photos

    for photo in read_photos(misread / name / "labels.json", "val"):
        found = Proposer(top_k=5)(read_image(photo.path))
        assert all(np.abs(found.xyxy - box).max(1).min() < 20 for box in photo.xyxy)
        assert len(photo.xyxy) == 1
    assert caplog.text or name == "coco-windows-paths"


@pytest.mark.parametrize("camera", [97, "97", "/dev/v4l/by-id/usb-not-plugged-in"])
def test_cameras_are_known_by_their_names(camera):
    assert open_source(camera).live is True


def test_an_option_that_nothing_used_is_reported(short_clip, caplog):
    frames_of(short_clip, input_options={"probesize": 100_000, "ignore_editlist": 1})
    assert not caplog.text
    frames_of(short_clip, input_options={"probesize": 100_000, "rtsp_transport": "tcp", "colour": "red"})
    assert "nothing has used the input option rtsp_transport, colour" in caplog.text
