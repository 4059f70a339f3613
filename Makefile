VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
EXTRAS ?= dev
BIN := $(CURDIR)/.venv/bin
PIP ?= "$(BIN)/python" -m pip
# An environment is tied to its full path and its Python, so it is built anew when either changes.
ENVIRONMENT_ID := $(firstword $(shell pwd -P | cksum))-$(VERSION)
INSTALLED := .venv/installed-$(EXTRAS)-$(ENVIRONMENT_ID)
export PATH := $(BIN):$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true
export ORT_DISABLE_TELEMETRY := 1

.PHONY: install demo test lint ui lock

install: $(INSTALLED)

$(INSTALLED): pyproject.toml $(wildcard requirements/*)
	@$(PYTHON) --version || { echo "This needs Python $(VERSION). Install it, or pass its path as PYTHON=..."; false; }
	$(PYTHON) -m venv $$(ls .venv/installed-*-$(ENVIRONMENT_ID) >/dev/null 2>&1 || echo --clear) .venv
	$(PIP) install --constraint requirements/lock.txt --editable ".[$(EXTRAS)]"
	touch $@

demo: install
	"$(BIN)/mlflow" run . -e train_film --env-manager local

# Each process has one core, where a second thread of torch or BLAS would spin while it waits.
test: install
	OMP_NUM_THREADS=1 "$(BIN)/pytest" --numprocesses 2 --dist loadgroup

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

ui: install
	@echo "The runs will be at http://127.0.0.1:5000/#/experiments/0/runs"
	MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false "$(BIN)/mlflow" ui --host 127.0.0.1 --workers 1 \
		--backend-store-uri "$${MLFLOW_TRACKING_URI:-sqlite:///mlflow.db}"

# Needs uv.
lock:
	uv pip compile --universal --python-version $(VERSION) --upgrade --no-header --no-annotate \
		requirements/*.in -o requirements/lock.txt
