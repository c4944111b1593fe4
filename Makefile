PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo docs report test test-slow lint benchmark

demo: $(INSTALLED)
	$(BIN)/perilune demo

docs: $(INSTALLED)
	$(BIN)/mkdocs build --strict

report: $(INSTALLED)
	$(BIN)/perilune report

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow -rP

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(INSTALLED)
	$(BIN)/python -m benchmarks.features
	$(BIN)/python -m benchmarks.coded_links $(if $(AFF3CT),--aff3ct $(AFF3CT))
	$(BIN)/python -m benchmarks.index_modulation
	$(BIN)/python -m benchmarks.picture_links
	$(BIN)/python -m benchmarks.iq_files
	$(BIN)/python -m benchmarks.iq_streams
	$(BIN)/python -m benchmarks.cluster
	$(BIN)/python -m benchmarks.lunar

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
