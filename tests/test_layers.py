"""Imports run one way, in both languages. docs/architecture.md has the order."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
RUST = "error testing runtime boxes image network segmentation methods temporal engine"
PYTHON = """_core errors _support media results drawing interop proposing segmentation sources sinks bus steps
    pipeline batch viewer datasets evaluation training cli"""


@pytest.mark.parametrize(
    ("folder", "files", "imports", "order"),
    [
        ("rust_core/src", "*/**/*.rs", r"crate::([a-z_]+)::", RUST),
        ("python/objectness", "*/**/*.py", r"from objectness\.(\w+)", PYTHON),
    ],
    ids=["Rust", "Python"],
)
def test_no_layer_imports_a_later_one(folder, files, imports, order):
    place, paths = order.split().index, list((ROOT / folder).glob(files))
    upward = [
        f"{path.relative_to(ROOT)} imports {layer}"
        for path in paths
        for layer in re.findall(imports, path.read_text())
        if place(layer) > place(path.relative_to(ROOT / folder).parts[0])
    ]
    assert paths
    assert upward == []
