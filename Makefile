PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile
# Where Python may not write bytecode, each process that a test starts would compile the package.
COMPILE := $(BIN)/python -m compileall -q mmbench

.PHONY: demo test test-slow lint

demo: .venv/installed
	$(BIN)/mmbench demo

test: .venv/installed-dev
	$(COMPILE)
	$(PYTEST) -m "not (slow or real_model)"

test-slow: .venv/installed-dev
	$(COMPILE)
	$(PYTEST) -m "slow or real_model"

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch .venv/installed $@
