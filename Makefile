PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder
SERVICES := tests/api/bridges tests/api/dashboard tests/deploy tests/service/cluster
UNCOMPILED := tests/learners/test_uncompiled.py
OTHERS_IGNORED := $(addprefix --ignore ,$(SERVICES) tests/install tests/tutorials $(UNCOMPILED))
UV_VERSION := 0.13.8
LOCK := $(BIN)/uv pip compile pyproject.toml --universal --python-version 3.11 --no-header --no-annotate --quiet

# uv installs several times faster than pip. It does not read pip's settings, so it is told pip's index, and where it
# fails all the same, pip does the work.
PIP_INDEX = $${PIP_INDEX_URL:-$$($(BIN)/pip config list | sed -n "s/.*\.index-url='\(.*\)'/\1/p" | tail -n 1)}
install = @echo "Installing $< into .venv"; index=$(PIP_INDEX); \
	env $${index:+"UV_DEFAULT_INDEX=$$index"} $(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps $(1) \
	|| $(BIN)/pip install --quiet --no-compile --no-deps $(1)

.PHONY: run kernels test test-long test-quick reference test-services test-uncompiled test-install tutorials lint experiments-quick lock install
.DELETE_ON_ERROR:

run: .venv/runnable
	$(BIN)/gvf demo

# The kernels are compiled first, so that no test's time runs out while it waits for them.
kernels: install
	$(BIN)/gvf compile

test: kernels
	$(PYTEST) -m 'not long' $(OTHERS_IGNORED)

test-long: kernels
	$(PYTEST) --dist load -m long $(OTHERS_IGNORED)

test-quick: kernels
	$(PYTEST) tests/spec tests/expressions tests/features tests/questions tests/engine -k 'not server and not any_fault'

# Those with a Dask cluster, a browser, Prometheus or a bridge.
test-services: kernels
	$(PYTEST) $(SERVICES)

# The defaults as plain Python: beside the compiled ones, and then the tests of their solvers and trees.
test-uncompiled: kernels
	$(BIN)/pytest $(UNCOMPILED)
	NUMBA_DISABLE_JIT=1 $(BIN)/pytest tests/learners/*/test_solvers.py tests/learners/*/test_trees.py

# The client alone, installed with pip. Needs python3.10, or its path in GVF_TEST_PYTHON_3_10.
test-install: kernels
	$(BIN)/pytest tests/install

tutorials: kernels
	$(BIN)/pytest tests/tutorials

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

experiments-quick: install
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m experiments --quick --jobs 2 --out results/quick

install: .venv/installed

.venv/installed: requirements-dev.lock .venv/runnable
	$(call install,--requirement $<)
	touch $@

.venv/runnable: requirements.lock pyproject.toml .venv/with-uv
	$(call install,--requirement $< --editable .)
	touch $@

.venv/with-uv:
	$(PYTHON) -c 'import sys; sys.exit("gvf-server needs Python 3.11 or later" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	-$(BIN)/pip install --quiet --only-binary :all: uv==$(UV_VERSION)
	touch $@

reference: install
	$(BIN)/python docs/reference.py > docs/reference.md

# Run it after changing the dependencies in pyproject.toml. What running needs has the versions that are tested.
lock: .venv/with-uv
	$(LOCK) --extra dev --output-file requirements-dev.lock
	$(LOCK) --constraint requirements-dev.lock --output-file requirements.lock

# New secrets for docker-compose.yml. An existing file is never replaced.
.env:
	umask 077 && $(PYTHON) -c 'import secrets, sys; [print(f"{name}={secrets.token_hex(24)}") for name in sys.argv[1:]]' \
		GVF_TOKEN GVF_READ_TOKEN GRAFANA_PASSWORD GVF_MQTT_PASSWORD > $@
