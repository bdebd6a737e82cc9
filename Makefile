# Each target sets up what it needs in .venv. PYTHON must be 3.11, 3.12 or 3.13.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

# The tests start hundreds of processes, which should not each compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long lint benchmarks pins

demo: $(READY)
	$(BIN)/scintra demo

# More processes than cores, since many tests wait for a peer or a time limit.
test: $(READY)
	$(BIN)/pytest -q -m "not long" --numprocesses 4 --dist loadfile --no-loadscope-reorder

test-long: $(READY)
	$(BIN)/pytest -q -m long --numprocesses 2 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(READY)
	$(BIN)/python -m pip install --quiet bm3d
	$(BIN)/python -m benchmarks

# Works out requirements.txt again, keeping each pin that still fits. Needs uv.
pins:
	uv pip compile pyproject.toml --extra dev --extra dask --extra postgres --extra s3 \
		--universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.txt

$(READY): pyproject.toml requirements.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@
