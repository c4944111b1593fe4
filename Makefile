PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test test-slow lint benchmark

demo: $(INSTALLED)
	$(BIN)/perilune demo

test: $(INSTALLED)
	$(BIN)/pytest

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow -rP

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(INSTALLED)
	$(BIN)/python -m benchmarks.coded_links $(if $(AFF3CT),--aff3ct $(AFF3CT))
	$(BIN)/python -m benchmarks.index_modulation
	$(BIN)/python -m benchmarks.picture_links
	$(BIN)/python -m benchmarks.iq_files
	$(BIN)/python -m benchmarks.iq_streams

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
