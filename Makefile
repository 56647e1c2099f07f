PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder
SERVICES := tests/api/bridges tests/api/dashboard tests/deploy tests/service/cluster
UNCOMPILED := tests/learners/test_uncompiled.py

.PHONY: run kernels test test-long test-quick reference test-services test-uncompiled test-install tutorials lint experiments-quick lock install
.DELETE_ON_ERROR:

run: install
	$(BIN)/gvf demo

# The kernels are compiled first, on two cores, rather than by every worker and server at the same time.
kernels: install
	$(BIN)/python -c 'from gvf.engine.warm_up import warm_up_common; warm_up_common()' & \
	$(BIN)/python -c 'from gvf.engine.warm_up import warm_up; warm_up()' && wait $$!

test: kernels
	$(PYTEST) -m 'not long' $(addprefix --ignore ,$(SERVICES) tests/install tests/tutorials $(UNCOMPILED))

test-long: kernels
	$(PYTEST) --dist load -m long tests/engine tests/learners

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

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit("gvf-server needs Python 3.11 or later" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

reference: install
	$(BIN)/python docs/reference.py > docs/reference.md

# Needs uv. Run it after changing the dependencies in pyproject.toml.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-header --no-annotate \
		--quiet --output-file requirements.lock

# New secrets for docker-compose.yml. An existing file is never replaced.
.env:
	umask 077 && $(PYTHON) -c 'import secrets, sys; [print(f"{name}={secrets.token_hex(24)}") for name in sys.argv[1:]]' \
		GVF_TOKEN GVF_READ_TOKEN GRAFANA_PASSWORD GVF_MQTT_PASSWORD > $@
