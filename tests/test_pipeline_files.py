import json
import shutil
from pathlib import Path

import pytest
from support import run

from objectness import ObjectnessError
from objectness.pipeline.assembly import source_names
from objectness.pipeline.file import read_settings

SOURCE = '[[source]]\nlocation = "clip.mp4"\n'


def read(tmp_path, text):
    (tmp_path / "p.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_settings(tmp_path / "p.toml")


def test_a_file_runs_with_paths_from_its_own_folder(short_clip, tmp_path):
    shutil.copy(short_clip, tmp_path)
    text = f'{SOURCE}{SOURCE}proposer.top_k = 1\n[proposer]\ntop_k = 2\n[[output]]\npath = "out.jsonl"\n'
    (tmp_path / "p.toml").write_text(text)
    assert run("run", tmp_path / "p.toml").returncode == 0
    records = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [(r["source"], len(r["scores"])) for r in records] == [("clip", 2)] * 40 + [("clip-2", 1)] * 40


@pytest.mark.parametrize("name", ["camera", "wall", "robot"])
def test_the_ready_files_are_valid(monkeypatch, name):
    for variable in ("CAMERA_HOST", "CAMERA_PASSWORD", "RECORDER", "RECORDER_PASSWORD", "KEYS"):
        monkeypatch.setenv(variable, "example")
    settings = read_settings(Path(__file__).parents[1] / f"pipelines/{name}.toml")
    assert settings.sources
    assert "${" not in repr([source.location for source in settings.sources])


def test_a_byte_order_mark_and_crlf_change_nothing(tmp_path):
    assert read(tmp_path, "\ufeff" + SOURCE.replace("\n", "\r\n")) == read(tmp_path, SOURCE)


def test_a_name_has_one_spelling(tmp_path):
    settings = read(tmp_path, f'{SOURCE}name = "Zoe\u0308 👩\u200d🔧"')
    assert source_names(settings.sources) == ["Zo\u00eb 👩\u200d🔧"]


def test_credentials_from_the_environment_stay_text(tmp_path, monkeypatch):
    monkeypatch.setenv("WORD", "p@ss/#&")
    monkeypatch.setenv("HOST", "cam.example:554")
    text = '[[source]]\nlocation = "rtsp://me:${WORD}@${HOST}/a?token=${WORD}&b=$${WORD}"'
    settings = read(tmp_path, text)
    escaped = "p%40ss%2F%23%26"
    assert (
        settings.sources[0].location == f"rtsp://me:{escaped}@cam.example:554/a?token={escaped}&b=${{WORD}}"
    )
    assert escaped not in repr(settings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{SOURCE}{SOURCE}nme = 'a'", "[[source]] 2: unknown key 'nme'; did you mean `name`?"),
        (f"{SOURCE}[pubish]", "unknown key 'pubish'; did you mean `publish`?"),
        (f"{SOURCE}[publish]\npreviews = 'often'", "[publish], previews: expected `float`, got `str`"),
        (f"{SOURCE}fps = -1", "[[source]] 1, fps: expected `float` > 0"),
        (f"{SOURCE}[proposer]\ntopk = 3", "[proposer]: .*topk"),
        (f"{SOURCE}proposer.top_k = 'many'", "[[source]] 1, proposer: .*top_k"),
        (f"{SOURCE}[proposer]\nmethod = ['bing']", "[proposer]: .*method"),
        ("[[source]]\nname = 'a'", "[[source]] 1: missing the key `location`"),
        ("[source]\nlocation = 'a'", "write [[source]]"),
        ("[[source]]\nlocation = '${NOT_SET}'", "[[source]] 1, location: the environment variable NOT_SET"),
        (f"{SOURCE}name = left", "line 3"),
        (f"version = 2\n{SOURCE}", "version 2"),
        ("", "missing the key `source`"),
        (SOURCE.encode("utf-16"), "UTF-8"),
        ("a = " + "[" * 5000, "nested too deeply|not valid TOML"),
        ("#" * 2_000_000, "limit of 1 MiB"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_mistake_is_refused_with_its_name_and_place(tmp_path, text, message):
    pattern = message.replace("[", r"\[").replace("]", r"\]").replace("?", r"\?")
    with pytest.raises(ObjectnessError, match=rf"p\.toml: .*({pattern})"):
        read(tmp_path, text)
