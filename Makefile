PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BENCH = $(BIN)/python -m benchmarks.speed $(if $(TABLES),--tables "$(TABLES)") $(if $(PEERS),--peers "$(PEERS)")

.PHONY: setup demo test lint bench bench-short

setup: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/keirin fit examples/adult.csv.gz --label income --workers 2 --out demo-model

# Compiled first, since the tests start hundreds of processes, and PYTHONDONTWRITEBYTECODE may be set.
# They run in the order of their folders, which has the slow ones first.
test: setup
	$(BIN)/python -m compileall -q shared services cli
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BENCH)

bench-short: setup
	$(BENCH) --short
