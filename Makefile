# Each target sets up what it needs in .venv, with the Python that .python-version names.
VERSION := $(strip $(file < .python-version))
PYTHON ?= python$(VERSION)
BIN := .venv/bin
FOR_RUNNING := .venv/installed
FOR_TESTS := .venv/installed-test
FOR_LONG_TESTS := .venv/installed-test-long
FOR_LINT := .venv/installed-lint

# The tests start hundreds of processes, which should not each compile the package again.
unexport PYTHONDONTWRITEBYTECODE

# The test processes fill the cores, so a library's own threads would only compete with them.
test test-long: export OPENBLAS_NUM_THREADS = 1
test test-long: export SCINTRA_THREADS = 1

.PHONY: demo test test-long lint benchmarks pins

demo: $(FOR_RUNNING)
	$(BIN)/scintra demo

# More processes than cores, since many tests wait for a peer or a time limit.
test: $(FOR_TESTS)
	$(BIN)/pytest -q -m "not long" --numprocesses 5 --dist loadfile --no-loadscope-reorder

test-long: $(FOR_LONG_TESTS)
	$(BIN)/pytest -q -m long --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: $(FOR_LINT)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(FOR_TESTS)
	.ci/install-programs
	$(BIN)/python -m pip install --quiet bm3d 'torch==2.16.*' 'pytomography==3.4.*'
	$(BIN)/python -m benchmarks

# Works out requirements.txt again, keeping each pin that still fits.
pins: | .venv/pyvenv.cfg
	test -x $(BIN)/uv || $(call with_pip,uv)
	$(BIN)/uv pip compile pyproject.toml --extra dev --group setup --system-certs \
		--universal --python-version $(VERSION) \
		--no-header --no-annotate --quiet --output-file requirements.txt

# Neither installer compiles the modules: most are never imported, and Python compiles the others.
PINNED := --quiet --constraint requirements.txt
with_pip = { $(BIN)/python -m ensurepip --default-pip >/dev/null \
	&& $(BIN)/python -m pip install $(PINNED) --no-compile $1; }
with_uv = { test -x $(BIN)/uv || $(PYTHON) -m pip --python $(BIN)/python install $(PINNED) uv; } \
	&& $(BIN)/uv pip install $(PINNED) --build-constraints requirements.txt --system-certs \
		--python $(BIN)/python pip $1

# uv is several times faster than pip, but ignores pip's settings. So pip does the work if it has
# been told where to get packages, and also if uv fails.
pip_has_own_source = $(PYTHON) -m pip config list 2>&1 | grep -Eq '\.(index-url|no-index|proxy)='
install = echo "Installing packages into .venv"; { ! $(pip_has_own_source) \
	&& $(call with_uv,--editable "$1"); } \
	|| { echo "Installing them with pip"; $(call with_pip,--editable "$1"); }

.venv/pyvenv.cfg: .python-version
	@command -v $(PYTHON) >/dev/null \
		|| { echo "Scintra needs Python $(VERSION). Install it, or give its path as PYTHON=..."; exit 1; }
	$(PYTHON) -m venv --clear --without-pip .venv

$(FOR_RUNNING): pyproject.toml requirements.txt .venv/pyvenv.cfg
	@$(call install,.)
	@touch $@

.venv/installed-%: pyproject.toml requirements.txt .venv/pyvenv.cfg
	@$(call install,.[$*])
	@touch $@ $(FOR_RUNNING)
