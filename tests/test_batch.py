import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import (
    PATIENCE,
    RANKED_VERSION_1,
    numbered_picture,
    one_line_error,
    run,
    run_with_room_for,
    started,
    wait_until,
    write_clip,
)

import objectness
from objectness import ObjectnessError
from objectness.batch import run_batch
from objectness.batch.inputs import find_inputs
from objectness.media.stills import encode_picture


def rows(folder):
    return pq.read_table(folder).to_pylist()


def parts(folder):
    return {path.name: path.read_bytes() for path in folder.glob("part-*")}


def save_picture(path, number):
    path.write_bytes(encode_picture(numbered_picture(number), "png"))


@pytest.fixture
def media(tmp_path, short_clip):
    folder = tmp_path / "media"
    (folder / "day 2").mkdir(parents=True)
    shutil.copy(short_clip, folder / "clip.mp4")
    write_clip(folder / "day 2/clip.MKV", frames=7)
    for number in (2, 10):
        save_picture(folder / f"{number}.png", number)
    (folder / "notes.md").write_text("not a video")
    return folder


@pytest.fixture(scope="module")
def long_clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    write_clip(folder / "0.mp4", frames=300)
    for number in range(1, 4):
        shutil.copy(folder / "0.mp4", folder / f"{number}.mp4")
    run_batch([str(folder)], expected := tmp_path_factory.mktemp("expected"), {})
    return folder, parts(expected)


def test_a_batch_has_the_rows_that_stream_gives(media, tmp_path):
    result = run("batch", media, "--output", tmp_path / "out", "--top-k", 7)
    assert result.returncode == 0
    assert "4 of 4 files done, 49 new frames" in result.stderr
    assert "left out 1 files" in result.stderr
    names = {"clip.mp4": "clip", "day 2/clip.MKV": "day 2/clip", "2.png": "2", "10.png": "10"}
    frames = [(file, frame) for file in names for frame in objectness.stream(media / file, top_k=7)]
    for row, (file, frame) in zip(rows(tmp_path / "out"), frames, strict=True):
        assert (row["source"], row["file"]) == (names[file], str(media / file))
        assert (row["index"], row["time"], row["width"]) == (frame.index, frame.time, frame.width)
        for name in ("xyxy", "scores", "ids", "ages", "velocities"):
            array = getattr(frame.proposals, name)
            assert row[name] == (None if array is None else array.tolist())
    run_batch([str(media)], tmp_path / "alone", {"top_k": 7, "threads": 1})
    assert parts(tmp_path / "alone") == parts(tmp_path / "out")


def test_bad_files_are_reported_and_tried_again_next_time(media, tmp_path, short_clip):
    (media / "bad.mp4").write_bytes(b"junk" * 100)
    (media / "3.png").write_bytes(b"")
    result = run("batch", media, tmp_path / "missing.mp4", "--output", tmp_path / "out")
    assert result.returncode == 1
    for expected in ("bad.mp4", "3.png", "missing.mp4", "3 of 7 files could not be read"):
        assert expected in result.stderr
    assert len(rows(tmp_path / "out")) == 49
    shutil.copy(short_clip, media / "bad.mp4")
    save_picture(media / "3.png", 3)
    progress = run_batch([str(media)], tmp_path / "out", {})
    assert (progress.resumed, progress.written, progress.faults) == (4, 2, [])
    assert len(rows(tmp_path / "out")) == 49 + 41


def test_files_that_have_changed_are_done_again_and_the_rest_are_kept(media, tmp_path):
    run_batch([str(media)], tmp_path / "out", {})
    write_clip(media / "clip.mp4", frames=3)
    save_picture(media / "2.png", 30)
    progress = run_batch([str(media / "clip.mp4"), str(media / "2.png")], tmp_path / "out", {})
    assert (progress.resumed, progress.written) == (0, 2)
    run_batch([str(media)], tmp_path / "fresh", {})
    ours, fresh = (sorted(rows(tmp_path / n), key=lambda row: row["source"]) for n in ("out", "fresh"))
    assert ours == fresh
    assert run_batch([str(media)], tmp_path / "out", {}).written == 0


def test_other_settings_need_overwrite_which_spares_other_files(media, tmp_path):
    run_batch([str(media)], tmp_path / "out", {})
    (tmp_path / "out/_notes").write_text("precious")
    before = parts(tmp_path / "out")
    with pytest.raises(ObjectnessError, match="choose a new folder"):
        run_batch([str(media)], tmp_path / "out", {"top_k": 1})
    assert parts(tmp_path / "out") == before
    run_batch([str(media)], tmp_path / "out", {"top_k": 1}, overwrite=True)
    assert [len(row["scores"]) for row in rows(tmp_path / "out")] == [1] * 49
    assert (tmp_path / "out/_notes").read_text() == "precious"


def test_files_of_the_same_name_stay_apart_across_runs(media, tmp_path):
    run_batch([str(media / "clip.mp4")], tmp_path / "out", {})
    run_batch([str(media / "day 2"), str(media / "clip.mp4")] * 2, tmp_path / "out", {})
    sources = [row["source"] for row in rows(tmp_path / "out")]
    assert sources == ["clip"] * 40 + [str(media / "day 2/clip.MKV")] * 7


def test_a_list_may_be_untidy_and_hold_folders_and_globs(media):
    (media / "day 2/loop").symlink_to(media / "day 2")
    text = f'\ufeff# mine\r\n\r\n  clip.mp4 \r\n"{media}/day 2"\r\n*.png\r\nrtsp://me:secret@127.0.0.1/x\r\ngone.mp4'
    (media / "list.txt").write_text(text, "utf-8")
    inputs, faults = find_inputs([str(media / "list.txt")])
    assert [each.path.name for each in inputs] == ["clip.mp4", "clip.MKV", "2.png", "10.png"]
    assert ["URLs" in faults[0], "secret" in faults[0], "gone.mp4" in faults[1]] == [True, False, True]
    (media / "list.txt").write_text(text, "utf-16")
    with pytest.raises(ObjectnessError, match="not UTF-8"):
        find_inputs([str(media / "list.txt")])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_batch_resumes(long_clips, tmp_path, stop):
    folder, expected = long_clips
    with started("batch", folder, "--output", tmp_path, "--threads", 1) as process:
        wait_until(lambda: list(tmp_path.glob("part-*")))
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(ObjectnessError, match="another batch"):
            run_batch([str(folder)], tmp_path, {})
        process.send_signal(stop)
        process.send_signal(signal.SIGCONT)
        assert process.wait(PATIENCE) in (130, -stop)
    kept = len(rows(tmp_path)) // 300
    assert 0 < kept < 4
    assert run_batch([str(folder)], tmp_path, {}).resumed == kept
    assert parts(tmp_path) == expected
    assert not list(tmp_path.glob(".draft*"))


def test_a_full_disk_stops_the_batch_and_leaves_no_part(media, tmp_path):
    result = run_with_room_for(2000, "batch", media / "clip.mp4", "--output", tmp_path / "out")
    assert (result.returncode, "cannot write" in result.stderr.splitlines()[-1]) == (1, True)
    assert [path.name for path in (tmp_path / "out").iterdir()] == [".lock"]


def test_what_cannot_work_is_refused(media, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/part-000000.parquet").write_text("somebody's")
    for inputs, output, cause in [
        (tmp_path / "empty", "out", "no videos or images"),
        (media, "media/clip.mp4", "is a file"),
        (media, "theirs", "not from a batch"),
    ]:
        with pytest.raises(ObjectnessError, match=cause):
            run_batch([str(inputs)], tmp_path / output, {})
    assert "HOST:PORT" in one_line_error(run("batch", media, "-o", tmp_path / "out", "--ray", "local"))


@pytest.fixture
def cluster(monkeypatch, require):
    """Two nodes of one core each, on loopback and with nothing that calls out."""
    require(Path(f"/proc/self/task/{os.getpid()}/children").exists(), "Linux's /proc")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # Despite its name, this keeps Ray to loopback on any system.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # Even with the dashboard and usage statistics off, that server calls cloud metadata addresses.
    monkeypatch.setattr(Node, "start_api_server", lambda *arguments, **options: None)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("RAY_TMPDIR", folder)
        nodes = Cluster(shutdown_at_exit=False, enable_token_auth=False)
        try:
            for _ in range(2):
                options = {"include_dashboard": False, "include_log_monitor": False, "no_monitor": True}
                nodes.add_node(node_ip_address="127.0.0.1", **options)
            yield nodes
        finally:
            nodes.shutdown()


def worker_writing(node):
    """The process of this node that has a draft open, if any."""
    raylet = node.all_processes["raylet"][0].process.pid
    try:
        for child in Path(f"/proc/{raylet}/task/{raylet}/children").read_text().split():
            if any(".draft-" in str(link.readlink()) for link in Path(f"/proc/{child}/fd").iterdir()):
                return int(child)
    except FileNotFoundError:
        pass
    return None


def test_killing_a_ray_worker_midway_loses_and_repeats_no_frame(cluster, long_clips, tmp_path):
    folder, expected = long_clips
    (node,) = cluster.worker_nodes
    (bad := tmp_path / "bad.mp4").write_bytes(b"junk")
    with started("batch", folder, bad, "--output", tmp_path / "out", "--ray", cluster.address) as process:
        victims = []
        wait_until(lambda: victims.append(worker_writing(node)) or victims[-1])
        # Held in the middle of its file until the other node has shown that it works too.
        os.kill(victims[-1], signal.SIGSTOP)
        wait_until(lambda: list((tmp_path / "out").glob("part-*")))
        assert worker_writing(node) == victims[-1]
        os.kill(victims[-1], signal.SIGKILL)
        assert process.wait(2 * PATIENCE) == 1
        assert "1 of 5 files could not be read" in process.stderr.read()
    assert parts(tmp_path / "out") == expected
    assert not list((tmp_path / "out").glob(".draft*"))


def write_version_1_part(folder, clip, settings):
    """As the first release wrote it, with a hash that it computed."""
    done = {
        "file": str(clip),
        "source": "clip",
        "size": clip.stat().st_size,
        "modified": clip.stat().st_mtime_ns,
    }
    manifest = json.dumps({"settings": settings, "files": [done], "version": 1})
    folder.mkdir()
    table = pa.table({"source": ["clip"], "index": [0]}, metadata={"objectness.batch": manifest})
    pq.write_table(table, folder / "part-000000.parquet")


FIRST_DEFAULTS = "86f1422ca19077bc4c23396fd944a69f8fead182550a4715b04081da195581af"


@pytest.mark.parametrize(
    ("options", "temporal", "settings"),
    [
        (
            {"method": "bing", "top_k": 7},
            None,
            "a8b306612859c4f6d349e0916018e4d415785cd5b6155af35fccb4c5fa86a9c1",
        ),
        (
            {"method": "bing-e", "nms": 0.7, "ignore": [(0.0, 0.0, 9.0, 9.0)]},
            True,
            "e7ecdc2ded99b04a575c8671dec54f62d544ee857079531ec2240e98b22cc1a8",
        ),
        ({"model": RANKED_VERSION_1}, None, FIRST_DEFAULTS),
    ],
)
def test_a_folder_of_version_1_resumes(media, tmp_path, options, temporal, settings):
    write_version_1_part(tmp_path / "out", media / "clip.mp4", settings)
    for resumed, written in ((1, 3), (4, 0)):
        progress = run_batch(media, tmp_path / "out", options, temporal=temporal)
        assert (progress.resumed, progress.written) == (resumed, written)


def test_a_folder_of_the_first_default_model_stays_and_says_what_has_changed(media, tmp_path):
    write_version_1_part(tmp_path / "out", media / "clip.mp4", FIRST_DEFAULTS)
    with pytest.raises(ObjectnessError, match=r"^the model has changed since .* choose a new folder$"):
        run_batch(media, tmp_path / "out")
    assert pq.read_table(tmp_path / "out").num_rows == 1


def test_equal_settings_resume_however_they_are_spelt(media, tmp_path):
    run_batch(media, tmp_path / "out", {"method": "bing-e"})
    spelt_out = {"method": "bing-e", "size": 500, "top_k": 100, "min_score": 0.0, "nms": 0.8, "k": 120}
    assert run_batch(media, tmp_path / "out", spelt_out, temporal=False).resumed == 4


def test_names_that_are_not_utf_8_stay_apart(tmp_path):
    (tmp_path / "in").mkdir()
    paths = [tmp_path / "in" / os.fsdecode(b"caf%c.png" % byte) for byte in range(0xE0, 0xE4)]
    for changed in (paths, paths[:1], []):
        for path in changed:
            path.write_bytes(encode_picture(numbered_picture(len(changed)), "png"))
        assert run_batch(tmp_path / "in", tmp_path / "out", {"method": "bing"}).written == len(changed)
        assert len(set(pq.read_table(tmp_path / "out")["file"].to_pylist())) == 4
