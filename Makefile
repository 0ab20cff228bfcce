PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BACKENDS := numpy jax torch tfp

.PHONY: demo demo-all test lint conformance benchmarks docs installs

demo: $(VENV)/.base
	$(BIN)/probabstract compare examples/demo.py

demo-all: $(VENV)/.all demo

lint: $(VENV)/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.all
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

# Two jobs at a time, the longest first, each on one thread. NumPy runs the whole conformance table. Compiling all of it
# takes over an hour, so here each row runs on one of the three frameworks, and `make conformance` runs everything.
test: export OMP_NUM_THREADS = 1
test: export OPENBLAS_NUM_THREADS = 1
test: export TF_CPP_MIN_LOG_LEVEL = 3
test: export PYTHONDONTWRITEBYTECODE =
test: lint docs
	$(MAKE) --jobs=2 --output-sync=target --keep-going unit share-jax share-tfp unit-core share-torch conformance-numpy

.PHONY: unit unit-core
unit: $(VENV)/.all
	$(BIN)/pytest -q --ignore tests/core

unit-core: $(VENV)/.all
	$(BIN)/pytest -q tests/core

SHARE_jax := 1/3
SHARE_tfp := 2/3
SHARE_torch := 3/3

share-%: $(VENV)/.all
	$(BIN)/probabstract conformance --backend $* --spread --shard $(SHARE_$*)

conformance: $(BACKENDS:%=conformance-%)

conformance-%: $(VENV)/.all
	$(BIN)/probabstract conformance --backend $*

# Each line makes a new environment, and deletes it afterwards. Together they download several gigabytes.
PYTHONS ?= python3.12 python3.13
EXTRAS := tfp jax torch keras plot conformance examples
INSTALL := $(BIN)/python tests/installs/run.py

installs: | $(VENV)/bin/pip
	for extra in "" $(EXTRAS); do $(INSTALL) $$extra && $(INSTALL) --git $$extra || exit; done
	for python in $(PYTHONS); do $(INSTALL) --python $$python jax conformance || exit; done
	$(INSTALL) --oldest $(filter-out torch,$(EXTRAS))

# The peers have their own environment: dynamax installs a nightly build over tensorflow-probability.
benchmarks: .venv-peers/.peers
	.venv-peers/bin/python -m benchmarks --write $(if $(POSTERIORS),--posteriors $(POSTERIORS))

%/bin/pip:
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --upgrade pip

$(VENV)/.base: pyproject.toml | $(VENV)/bin/pip
	$(BIN)/pip install --quiet --editable . statsmodels
	touch $@

$(VENV)/.all: pyproject.toml | $(VENV)/bin/pip
	$(BIN)/pip install --quiet torch==2.13.0 --editable ".[all]" --group dev
	touch $@

.venv-peers/.peers: pyproject.toml | .venv-peers/bin/pip
	.venv-peers/bin/pip install --quiet torch==2.13.0 --editable . --group peers
	touch $@

.PRECIOUS: %/bin/pip
