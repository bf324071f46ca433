PYTHON ?= python3
# Whether setup compiles every package, or each module is compiled at its first import.
PRECOMPILE ?= true
BIN := .venv/bin
TWO_AT_A_TIME := --numprocesses 2

# Without bytecode, every stage would compile torch's sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run flow test test-install test-services setup

run: setup
	$(BIN)/relook run

flow: setup
	$(BIN)/relook flow run

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/pytest $(TWO_AT_A_TIME) --dist loadfile --no-loadscope-reorder

test-install: setup
	$(BIN)/pytest -m install

test-services: setup
	$(BIN)/pytest -m services $(TWO_AT_A_TIME) --dist loadgroup

setup: .venv/installed

# pip installs torch, so that a build that pip is set up to find (such as CPU-only) is used.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	PIP_COMPILE=$(PRECOMPILE) $(BIN)/pip install --quiet --constraint constraints.txt torch uv
	UV_COMPILE_BYTECODE=$(PRECOMPILE) $(BIN)/uv pip install --quiet --python .venv --constraint constraints.txt --editable '.[dev]'
	touch $@
