PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test install

demo: .venv/bin/pip
	$(BIN)/pip install --quiet --editable .
	$(BIN)/objectness demo

install: .venv/bin/pip
	$(BIN)/pip install --quiet --editable '.[evaluate,metrics,ray,ros,supervision,train]' --group dev

test: install
	cargo fmt --check
	PYO3_PYTHON=$(CURDIR)/$(BIN)/python cargo clippy --all-targets -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest objectness._core
	cargo test --package objectness
	$(BIN)/pytest

# Dependency groups need pip 25.1.
.venv/bin/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade 'pip>=25.1'
