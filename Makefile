PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST = $(BIN)/pytest --dist loadgroup --no-loadscope-reorder
BENCH = $(BIN)/python -m benchmarks.speed $(if $(TABLES),--tables "$(TABLES)") $(if $(PEERS),--peers "$(PEERS)")

.PHONY: setup compiled demo test test-slow test-all test-containers lint docs bench bench-short

setup: $(VENV)/installed

# On Linux, pip's own torch brings gigabytes of CUDA libraries. TORCH_CPU_INDEX_URL names an index of builds without.
$(VENV)/has-torch: Makefile
	@echo "Installing Keirin in $(VENV). The first time takes a few minutes, most of it for PyTorch."
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install $(if $(TORCH_CPU_INDEX_URL),--index-url "$(TORCH_CPU_INDEX_URL)") torch==2.13.0
	touch $@

$(VENV)/has-keirin: pyproject.toml | $(VENV)/has-torch
	$(BIN)/pip install --editable .
	touch $@

$(VENV)/installed: pyproject.toml | $(VENV)/has-torch
	@echo "Installing the extras, and the tools of the tests."
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/has-keirin

demo: $(VENV)/has-keirin
	$(BIN)/keirin fit examples/adult.csv.gz --label income --workers 2 --out demo-model

# The tests start hundreds of processes, and PYTHONDONTWRITEBYTECODE may be set.
compiled: setup
	$(BIN)/python -m compileall -q shared services cli

test: compiled
	$(PYTEST) -m "not slow" --numprocesses 2

# More processes than cores, since these tests often wait.
test-slow: compiled
	$(PYTEST) -m slow --numprocesses 4

test-all: test test-slow

# As root. CONTRIBUTING.md says what it needs.
test-containers: setup
	$(BIN)/pytest tests/containers

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python .ci/check_family_names.py

# Writes docs/reference from the code, and builds the manual as a site in site/.
docs: setup
	$(BIN)/python -m docs.generate
	$(BIN)/mkdocs build

bench: setup
	$(BENCH)

bench-short: setup
	$(BENCH) --short
