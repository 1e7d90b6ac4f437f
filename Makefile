# `make demo` and `make test` each set up what they need in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CONDA ?= micromamba
INSTALL := $(BIN)/pip install --no-compile
# A command's output goes to a log, which is printed only if the command fails.
QUIETLY := > $(VENV)/make.log 2>&1 || { tail -n 40 $(VENV)/make.log >&2; exit 1; }

.PHONY: demo test lint fairseq gpu-check
.SILENT:

demo: $(VENV)/.installed
	echo "Probing the bundled models."
	$(BIN)/levtprobe probe all -m levt -m levt-kd -m levt-tm -m teacher $(QUIETLY)
	$(BIN)/levtprobe probe quality buckets $(QUIETLY)
	$(BIN)/levtprobe report --latex --html

test: $(VENV)/.developer
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 8 $(PYTEST)

lint: $(VENV)/.developer
	$(BIN)/ruff check --quiet .
	$(BIN)/ruff format --quiet --check .
	$(BIN)/mypy

# The GPU tests, and then the benchmark's GPU rows. For ratios, set FAIRSEQ to a Python whose fairseq can use the GPU.
# The first line fails without a GPU, where the tests would only skip.
gpu-check: $(VENV)/.developer
	echo "Open the door." | $(BIN)/levtprobe translate --device cuda
	$(BIN)/pytest -q -m gpu
	$(BIN)/python benchmarks/speed.py --device cuda --only warm train $(if $(FAIRSEQ),--fairseq-python $(FAIRSEQ))

# Real fairseq, for `levtprobe verify`, the parity tests and the benchmark.
fairseq: .fairseq/bin/python

.fairseq/bin/python: environment-fairseq.yml
	$(CONDA) env create -y -q -p $(CURDIR)/.fairseq -f $<
	touch $@

$(VENV)/.installed: pyproject.toml
	echo "Installing levtprobe in $(VENV)."
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e . $(QUIETLY)
	touch $@

$(VENV)/.developer: $(VENV)/.installed
	$(INSTALL) -e '.[test,lint]' $(QUIETLY)
	touch $@
