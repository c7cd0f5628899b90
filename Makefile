PYTHON ?= python3
VENV := .venv
READY := $(VENV)/.installed

export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
export DVC_NO_ANALYTICS := 1
export MLFLOW_DISABLE_TELEMETRY := true
export MLFLOW_MODEL_CATALOG_URI :=
export MLFLOW_SERVER_ENABLE_JOB_EXECUTION := false

STUDIES := fractions balance labels article width optimizer

.PHONY: repro install test test-slow check bench ui studies classics

repro: $(READY)
	$(VENV)/bin/dvc repro
	@echo; cat reports/summary.txt; echo; echo "Report: reports/report.html"

install: $(READY)

$(READY): pyproject.toml constraints.txt
	test -x $(VENV)/bin/python || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet -c constraints.txt -e ".[dvc,web,onnx,xlsx,cluster,dev]"
	touch $@

test: $(READY)
	$(VENV)/bin/pytest -n 2 --dist loadfile --no-loadscope-reorder -m "not slow"

test-slow: $(READY)
	$(VENV)/bin/pytest -n 2 -m slow

check: $(READY)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

bench: $(READY)
	$(VENV)/bin/python -m benchmarks $(ONLY)

ui: $(READY)
	$(VENV)/bin/mlflow ui --host 127.0.0.1 --workers 1 \
		--backend-store-uri "$${MLFLOW_TRACKING_URI:-sqlite:///mlflow.db}"

studies: $(READY)
	set -e; for study in $(STUDIES); do \
		$(VENV)/bin/ttt run experiment=study_$$study hydra/launcher=joblib; \
	done

classics: $(READY)
	$(VENV)/bin/python experiments/classics.py
