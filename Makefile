PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

# Setup leaves compiling to the first import. Without bytecode, every start would compile torch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run quick test lint setup

# Options go in ARGS: make run ARGS="--data path/to/captions.csv"
run: $(READY)
	$(BIN)/gnbias serve --open $(ARGS)

quick: $(READY)
	$(BIN)/pytest --numprocesses 2 -m "not slow" $(ARGS)

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(READY)

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("gnbias needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --no-compile --editable '.[dev]'
	touch $@
