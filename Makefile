PYTHON ?= python3
BIN := .venv/bin
# Threads that spin while they wait would take the cores from the other tests.
PATIENT := OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1

.PHONY: demo test lint bench docs pictures

demo: .venv/installed-base
	scripts/ensure-installed.sh opengl
	$(BIN)/sketchcomm demo --out out/demo

test: .venv/installed-test
	scripts/ensure-installed.sh opengl osmesa chromium nginx firefox webkit parser
	$(PATIENT) $(BIN)/python -m pytest --numprocesses 3 --dist loadfile

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed-bench
	scripts/ensure-installed.sh opengl lme4 cairo npm
	$(BIN)/python -m benchmarks

docs: .venv/installed-docs
	$(BIN)/python -m sphinx --fail-on-warning --fresh-env --quiet docs out/manual
	@echo "Manual: out/manual/index.html"

pictures: demo .venv/installed-test
	scripts/ensure-installed.sh chromium parser
	$(BIN)/python -m scripts.make_pictures

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[$*]"
	touch $@
