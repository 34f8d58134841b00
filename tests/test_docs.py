"""Blocks fenced as ```python run, a page's in order; those fenced as ```py need a camera or a publisher."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import PATIENCE, write_clip

from objectness.evaluation.timing import dead_leaves
from objectness.media.stills import encode_picture

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if blocks(page, "python")])
def test_examples_run(name, tmp_path):
    write_clip(tmp_path / "clip.mp4", frames=10)
    (tmp_path / "photo.jpg").write_bytes(encode_picture(dead_leaves(0, 320, 240), "jpeg"))
    script = "\n".join(blocks(PAGES[name], "python"))
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=2 * PATIENCE
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[name].read_text()):
        file = PAGES[name].parent / (target or name)
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_readme_lists_every_page():
    listed = re.findall(r"\((docs/[\w/-]+\.md)", PAGES["README.md"].read_text())
    assert {ROOT / name for name in listed} == set(ROOT.glob("docs/**/*.md"))
