BIN := .venv/bin
# So that notebooks get this environment's kernel.
export PATH := $(CURDIR)/$(BIN):$(PATH)
READY := .venv/.ready
# One thread each, since tests run in parallel and benchmarks are for one core.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: demo test test-all lint bench calibrate trial notebooks check-notebooks lock

demo: $(READY)
	$(BIN)/python scripts/demo.py demo-output

test: $(READY)
	$(ONE_THREAD) $(BIN)/pytest -n 2 --dist worksteal

test-all: $(READY)
	$(ONE_THREAD) $(BIN)/pytest -n 2 --dist worksteal -m ""

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)
	$(ONE_THREAD) $(BIN)/python -m benchmarks $(ONLY)

calibrate: $(READY)
	$(ONE_THREAD) $(BIN)/python -m benchmarks calibration calibration_forms convergence misfit recording search

trial: $(READY)
	$(ONE_THREAD) $(BIN)/python -m benchmarks trial

notebooks: $(READY)
	$(ONE_THREAD) $(BIN)/jupyter execute --inplace notebooks/*.ipynb

check-notebooks: $(READY)
	$(ONE_THREAD) $(BIN)/jupyter execute notebooks/*.ipynb

lock:
	$(BIN)/uv pip compile --quiet --upgrade --universal --python $(BIN)/python --no-header --no-annotate \
		--all-extras --group dev pyproject.toml --output-file requirements.lock

$(READY): pyproject.toml requirements.lock .python-version
	python=$$(scripts/find-python) && { test -x $(BIN)/uv || "$$python" -m venv --clear .venv; }
	test -x $(BIN)/uv || $(BIN)/python -m pip install --quiet --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		 --requirement requirements.lock --editable .
	touch $@
