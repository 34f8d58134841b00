PYTHON ?= python3
# The tested versions. Set it empty for the newest.
CONSTRAINTS ?= constraints.txt
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet $(CONSTRAINTS:%=--constraint % --build-constraint $(CONSTRAINTS))
# Many tests wait for other processes.
PARALLEL := --numprocesses 2 --dist loadfile
FLOOR_TESTS := bus commands formats misread mqtt network picture proxy recording ros security sinks sources

ARM := CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU

.PHONY: demo install test test-arm test-floors constraints

demo: .venv/bin/pip
	$(INSTALL) --editable .
	$(BIN)/objectness demo

install: .venv/bin/pip
	$(INSTALL) --editable '.[evaluate,metrics,mqtt,onnx,opencv,ray,ros,supervision,train]' --group dev

test: install
	cargo fmt --check
	PYO3_PYTHON=$(CURDIR)/$(BIN)/python cargo clippy --all-targets -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest objectness._core
	cargo test --package objectness
	$(BIN)/pytest $(PARALLEL)

# The Cortex-A76 has the dot product, and the Cortex-A53 has not.
test-arm:
	for cpu in cortex-a76 cortex-a53; do \
		$(ARM)_LINKER=aarch64-linux-gnu-gcc $(ARM)_RUNNER="qemu-aarch64 -cpu $$cpu -L /usr/aarch64-linux-gnu" \
		cargo test --package objectness --target aarch64-unknown-linux-gnu --target-dir target/arm --lib --test same_bits || exit; \
	done

# After `make install`, whose build of the core serves every Python version.
test-floors:
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) .venv-floors
	$(BIN)/uv pip compile --quiet --python .venv-floors --resolution lowest-direct --no-deps \
		--extra metrics --extra mqtt --extra parquet --extra ros pyproject.toml > .venv-floors/floors.txt
	$(BIN)/uv pip install --quiet --python .venv-floors --requirement .venv-floors/floors.txt --group test
	echo $(CURDIR)/python > $$(echo .venv-floors/lib/*/site-packages)/objectness.pth
	.venv-floors/bin/pytest $(PARALLEL) $(FLOOR_TESTS:%=tests/test_%.py)

constraints:
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.10 --all-extras --group dev \
		--no-annotate --custom-compile-command 'make constraints' --output-file constraints.txt pyproject.toml

# Dependency groups and build constraints need pip 25.3.
.venv/bin/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade 'pip>=25.3'
