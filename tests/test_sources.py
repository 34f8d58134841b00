import functools
import http.server
import itertools
import json
import os
import shutil
import subprocess
import sys
import threading
import time

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PATIENCE, number_shown, numbered_picture, run, wait_until, write_clip

import objectness
from objectness import ObjectnessError
from objectness.media.stills import encode_picture
from objectness.pipeline.timeline import Timeline
from objectness.sources import read_image

stream = functools.partial(objectness.stream, method="bing", timeout=PATIENCE)


def test_a_file_gives_every_frame_in_order(short_clip):
    frames = list(stream(short_clip))
    assert [frame.index for frame in frames] == list(map(number_shown, frames)) == list(range(40))
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(40) / 30, atol=1e-6)
    assert {(f.source, f.width, f.height, f.live, f.missed) for f in frames} == {("clip", 160, 120, False, 0)}


def test_threads_do_not_change_the_boxes(short_clip):
    proposer = objectness.Proposer("bing")
    with av.open(str(short_clip)) as container:
        expected = [proposer(frame).xyxy.tolist() for frame in container.decode(video=0)]
    for threads in (1, 5):
        assert [f.proposals.xyxy.tolist() for f in stream(short_clip, threads=threads)] == expected


def test_files_as_people_bring_them(shared):
    for name, expected in json.loads((shared / "media/expected.json").read_text()).items():
        if not expected["frames"]:
            with pytest.raises(ObjectnessError, match="has no video"):
                stream(shared / "media" / name)
            continue
        facts = [(f.index, f.time, f.width, f.height) for f in stream(shared / "media" / name, size=64)]
        assert [index for index, *_ in facts] == list(range(expected["frames"])), name
        assert (np.diff([seconds for _, seconds, *_ in facts]) > 0).all(), name
        assert facts[0][2:] == (expected["width"], expected["height"]), name


def test_exif_orientation_is_applied(shared):
    upright, *others = (read_image(shared / f"media/exif_orientation_{n}.jpg") for n in (1, 5, 6))
    for other in others:
        assert np.abs(other[::8, ::8].astype(int) - upright[::8, ::8]).mean() < 6


def damage_packet(path, place):
    """Overwrites one packet. Returns the number of its frame."""
    with av.open(str(path)) as container:
        packets = [(p.pos, p.size, p.pts) for p in container.demux(video=0) if p.size]
    position, size, pts = packets[place]
    with path.open("r+b") as file:
        file.seek(position)
        file.write(b"\xff" * size)
    return sorted(p[2] for p in packets).index(pts)


@pytest.mark.parametrize("place", [0, 15, 16, 36, 37, 38, 39])
@pytest.mark.parametrize(("codec", "options"), [("libx264", {"g": "1"}), ("mjpeg", {})])
def test_a_corrupt_packet_costs_its_own_frame(tmp_path, caplog, codec, options, place):
    clip = write_clip(tmp_path / "damaged.mov", codec=codec, options=options)
    lost = damage_packet(clip, place)
    frames = list(stream(clip))
    assert [f.index for f in frames] == list(map(number_shown, frames)) == sorted({*range(40)} - {lost})
    assert [f.index for f in frames if f.missed] == [lost + 1][: 39 - lost]
    assert "damaged" in caplog.text


@pytest.mark.parametrize("place", [14, 15, 37, 38, 39])
def test_frames_keep_their_numbers_among_b_frames(tmp_path, place):
    clip = write_clip(tmp_path / "damaged.mp4", options={"bf": "2", "b_strategy": "0", "b-pyramid": "none"})
    lost = damage_packet(clip, place)
    frames = list(stream(clip))
    assert len(frames) >= 37
    assert lost not in [frame.index for frame in frames]
    assert all(frame.index == round(30 * frame.timestamp) for frame in frames)


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.avi"])
def test_a_truncated_file_is_reported(tmp_path, caplog, name):
    clip = write_clip(tmp_path / name, 200)
    os.truncate(clip, clip.stat().st_size * 3 // 4)
    assert 50 < len(list(stream(clip))) < 200
    assert "damaged" in caplog.text


@pytest.mark.parametrize("name", ["whole.avi", "whole.h264", "whole.ts", "whole.mkv", "whole.flv"])
def test_other_containers_keep_time_and_raise_no_alarm(tmp_path, caplog, name):
    frames = list(stream(write_clip(tmp_path / name)))
    assert [f.index for f in frames] == list(map(number_shown, frames)) == list(range(40))
    assert np.ptp(np.diff([frame.time for frame in frames])) < 0.002
    assert not caplog.text


def test_joined_recordings_restart_their_timestamps_but_not_time(tmp_path):
    parts = [write_clip(tmp_path / "part.ts", 20, size).read_bytes() for size in [(160, 120), (96, 64)]]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    frames = list(stream(tmp_path / "joined.ts"))
    assert [(frame.index, frame.width) for frame in frames] == list(enumerate([160] * 20 + [96] * 20))
    np.testing.assert_allclose(np.diff([frame.time for frame in frames]), 1 / 30, atol=1e-3)


@given(st.lists(st.tuples(st.none() | st.floats(-1e6, 1e6), st.floats(0, 1), st.booleans())))
def test_time_always_increases(steps):
    timeline = Timeline()
    times = [timeline.advance(stamp, step, restarted=restarted) for stamp, step, restarted in steps]
    assert times[:1] in ([], [0])
    assert all(earlier < later for earlier, later in itertools.pairwise(times))


@pytest.mark.parametrize("name", ["with space é 視.mp4", "12:30:00.mp4", "100%d.mp4", "[a]*?.mp4", "-x.mp4"])
def test_odd_file_names(short_clip, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    shutil.copy(short_clip, name)
    assert {frame.source for frame in stream(name)} == {name.removesuffix(".mp4")}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.mp4", None, "No such file"),
        ("empty.mp4", b"", "not a video"),
        ("junk.mp4", bytes(range(256)) * 40, "not a video"),
        ("notes.txt", b"Some words.\n" * 500, "no video|not a video"),
        ("junk.jpg", b"\xff\xd8\xff" + bytes(500), "damaged or cut short"),
        ("*.png", None, "matches no images"),
        ("", None, "holds no images"),
    ],
)
def test_unusable_files_are_refused_by_name(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ObjectnessError, match=cause) as refusal:
        list(stream(tmp_path / name))
    assert name in str(refusal.value)


def test_a_title_that_is_not_utf_8(tmp_path):
    clip = write_clip(tmp_path / "clip.mkv", 3)
    clip.write_bytes(clip.read_bytes().replace(b"Lavf", b"L\xe9\xfff"))
    assert len(list(stream(clip))) == 3


def test_a_huge_picture_is_refused_before_it_is_decoded(tmp_path):
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W16000 H16000 F30:1 C420\nFRAME\n")
    with pytest.raises(ObjectnessError, match="over the limit"):
        stream(tmp_path / "huge.y4m")


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "shots [1]"
    folder.mkdir()
    for number in range(12):
        name, kind = (f"img{number}.png", "png") if number % 2 else (f"IMG{number}.JPG", "jpeg")
        (folder / name).write_bytes(encode_picture(numbered_picture(number), kind))
    (folder / "._img3.png").write_bytes(b"resource fork")
    (folder / "notes.txt").write_text("not an image")
    return folder


def test_a_folder_is_read_in_natural_order(photos):
    frames = list(stream(photos, fps=4))
    assert list(map(number_shown, frames)) == list(range(12))
    assert (frames[10].source, frames[10].file, frames[10].time) == ("shots [1]", "IMG10.JPG", 2.5)


def test_a_glob(photos):
    assert list(map(number_shown, stream(photos.parent / "*/img*.png"))) == [1, 3, 5, 7, 9, 11]


def test_a_bad_image_keeps_its_number(photos, caplog):
    (photos / "img5.png").write_bytes(b"\x89PNG broken")
    assert [frame.index for frame in stream(photos)] == [0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11]
    assert "img5.png" in caplog.text


def test_standard_input_loses_nothing(tmp_path):
    with write_clip(tmp_path / "clip.ts").open("rb") as clip:
        lines = run("stream", "-", "--output", "-", stdin=clip).stdout.splitlines()
    assert [(r["source"], r["index"]) for r in map(json.loads, lines)] == [("stdin", n) for n in range(40)]


@pytest.mark.parametrize("name", ["clip.mp4", "clip.h264"])
def test_a_file_on_a_web_server_loses_nothing_and_ends(tmp_path, name):
    write_clip(tmp_path / name)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        frames = list(stream(f"http://127.0.0.1:{server.server_port}/{name}"))
        server.shutdown()
    assert [(frame.index, frame.live) for frame in frames] == [(index, False) for index in range(40)]


def test_realtime_keeps_the_pace_and_counts_what_it_drops(short_clip):
    began, frames = time.monotonic(), []
    for frame in stream(short_clip, realtime=True):
        frames.append(frame)
        time.sleep(0.2)
    assert time.monotonic() - began > 39 / 30
    assert len(frames) < 20
    assert frames[-1].index == 39
    assert sum(1 + frame.missed for frame in frames) == 40


def test_a_loop_goes_on_counting_and_marks_each_restart(short_clip):
    frames = list(itertools.islice(stream(short_clip, loop=True), 90))
    assert [frame.index for frame in frames if frame.discontinuity] == [40, 80]
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(90) / 30, atol=1e-6)


def test_a_device_gets_its_format_and_options():
    options = {"graph": "testsrc=size=96x64:rate=50,realtime"}
    frame = next(stream("pattern", format="lavfi", input_options=options))
    assert (frame.live, frame.width, frame.height) == (True, 96, 64)
    with pytest.raises(ObjectnessError, match="no input format"):
        stream("pattern", format="lavfy")


def test_leaving_the_loop_frees_the_threads(short_clip):
    for _ in stream(short_clip, loop=True):
        break
    wait_until(lambda: not any(thread.name.startswith("objectness") for thread in threading.enumerate()))


@pytest.mark.parametrize("realtime", [False, True])
def test_a_program_can_exit_in_the_middle_of_a_stream(short_clip, realtime):
    code = f"import objectness; s = objectness.stream({str(short_clip)!r}, realtime={realtime}); next(s)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=PATIENCE)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


def test_pyav_is_not_imported_until_a_source_is_opened(endpoint):
    code = f"import sys; from objectness import *; Subscriber({endpoint!r}); print('av' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_stream_in_a_thread_outlives_the_main_thread(short_clip):
    program = (
        f"import objectness, threading, time; frames = objectness.stream({str(short_clip)!r}, 'bing');"
        "threading.Thread(target=lambda: print(sum(not time.sleep(0.005) for _ in frames))).start()"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=PATIENCE)
    assert (result.stdout, result.stderr) == ("40\n", "")


def test_a_file_whose_name_looks_like_a_login_keeps_it(short_clip, tmp_path):
    path = shutil.copy(short_clip, tmp_path / "2024-01-01T10:00:00@gate.mp4")
    assert next(stream(path)).source == "2024-01-01T10:00:00@gate"


@pytest.mark.parametrize("name", ["min_aspect", "min_size", "min_score"])
def test_an_infinite_minimum_is_refused(short_clip, name):
    with pytest.raises(ObjectnessError, match=f"{name} must be a finite number"):
        stream(short_clip, **{name: float("inf")})
