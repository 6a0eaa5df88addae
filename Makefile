PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test install

demo: .venv/.installed
	@$(BIN)/stego demo --force

test: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile
	PYTHON=$(PYTHON) tests/wheel.sh

install: .venv/.installed

.venv/.installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.dev-installed: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@
