PYTHON ?= python3
VENV := .venv
PIP := $(VENV)/bin/python -m pip install --quiet -c constraints.txt
require_new = $(1) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	{ echo "This needs Python 3.11 or later, and $(1) is $$($(1) -V 2>&1). $(2)" >&2; exit 2; }

# Each target installs only what it needs.
CORE := $(VENV)/.core
EXTRAS := $(VENV)/.extras
DEV := $(VENV)/.dev

export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
export DVC_NO_ANALYTICS := 1

STUDIES := fractions balance cnn labels article width optimizer values

.PHONY: repro install test test-slow check bench ui studies classics search teacher

repro: $(CORE)
	@test -e .git || $(VENV)/bin/dvc config --local core.no_scm true
	$(VENV)/bin/dvc repro
	@echo; cat reports/summary.txt; echo; echo "Report: reports/report.html"

install: $(EXTRAS)

$(CORE): pyproject.toml constraints.txt
	@test -x $(VENV)/bin/python || $(call require_new,$(PYTHON),Name another: PYTHON=python3.12)
	@test -x $(VENV)/bin/python || $(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); exit 2; }
	@$(call require_new,$(VENV)/bin/python,Delete $(VENV) and try again.)
	$(PIP) -e ".[dvc]"
	@touch $@

$(EXTRAS): $(CORE)
	$(PIP) -e ".[web,onnx,xlsx,cluster]"
	@touch $@

$(DEV): $(EXTRAS)
	$(PIP) -e ".[dev,connect4]"
	@touch $@

test: $(DEV)
	$(VENV)/bin/pytest -n 2 --dist loadfile --no-loadscope-reorder -m "not slow"

test-slow: $(DEV)
	$(VENV)/bin/pytest -n 2 -m slow

check: $(DEV)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

bench: $(DEV)
	$(PIP) -e ".[bench]"
	$(VENV)/bin/python -m benchmarks $(ONLY)

ui: $(CORE)
	$(VENV)/bin/ttt ui

studies: $(EXTRAS)
	set -e; for study in $(STUDIES); do \
		$(VENV)/bin/ttt run experiment=study_$$study hydra/launcher=joblib; \
	done

classics: $(CORE)
	$(VENV)/bin/python experiments/classics.py

search: $(CORE)
	$(VENV)/bin/python experiments/search.py

teacher: $(CORE)
	$(VENV)/bin/python experiments/teacher.py
