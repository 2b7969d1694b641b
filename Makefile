PYTHON ?= python3
SIZE ?= small
BIN := .venv/bin
# --inexact keeps uv itself, and the extras of an earlier `make install`.
SYNC := $(BIN)/uv sync --frozen --inexact --quiet --compile-bytecode --python $(BIN)/python

export DAGSTER_DISABLE_TELEMETRY := 1
export DATAHUB_TELEMETRY_ENABLED := false
# Or each process that a test starts would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo ui install test test-slow lint bench wheel-check

demo: .venv/.product | data/inbox
	@$(BIN)/ingest-assets --home data run

ui: .venv/.product | data/inbox
	$(BIN)/ingest-assets --home data ui

install: .venv/.everything

# Every run flushes its files, which costs nothing in memory. So the tests' homes go there if it has 4 GB of room.
IN_MEMORY := $(shell df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 && $$4 > 4000000 { print "TMPDIR=/dev/shm" }')
PYTEST := $(IN_MEMORY) $(BIN)/pytest -n 2 --dist loadfile

test: install
	$(PYTEST) -m "not slow"

test-slow: install
	$(PYTEST) -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo --no-cache
	$(BIN)/sqlfluff lint ingest_assets

bench: install
	$(BIN)/python -m benchmarks --size $(SIZE) $(ARGS)

wheel-check: | $(BIN)/uv
	.ci/check-wheel

# A home that has been run is left as it is.
data/inbox: | .venv/.product
	@if [ -d data/.ingestion_state ]; then mkdir $@; else $(BIN)/ingest-assets --home data init --sample >/dev/null; fi

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.product: uv.lock | $(BIN)/uv
	$(SYNC) --no-dev
	@touch $@

.venv/.everything: uv.lock | $(BIN)/uv
	$(SYNC) --all-extras
	@touch $@ .venv/.product
