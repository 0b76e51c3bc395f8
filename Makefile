PYTHON ?= $(shell command -v python3.11 || command -v python3)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
BENCHMARKS ?= weights traces latency gate cluster scale graph_editing fp8 blame tune recalibration detection tasks graphs compare verdicts history

.PHONY: gate test test-slow suites benchmark lint compile

gate: $(VENV)/.base  ## Gate the digits model
	$(BIN)/harness check model_suites/test_digits.py

test: $(VENV)/.dev compile  ## Run the project's own tests
	$(BIN)/pytest tests -n auto --dist worksteal --durations 20 -m "not slow"

test-slow: $(VENV)/.dev compile  ## Installation, other processors, memory at scale, and the longer workflows
	$(BIN)/pytest tests -n auto --dist worksteal --durations 20 -m slow

suites: $(VENV)/.dev  ## Gate every model; those on public data need HARNESS_DATA
	$(BIN)/harness check model_suites -n auto --dist worksteal
	$(BIN)/harness prune --check

benchmark: $(VENV)/.dev compile  ## Speed and memory beside the peers, on an idle machine
	status=0; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || status=1; done; exit $$status

lint: $(VENV)/.dev  ## Style, types and the import contract
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# As pip does for an installed package. Where PYTHONDONTWRITEBYTECODE is set, every new process would do it again.
compile: $(VENV)/.base
	$(BIN)/python -m compileall -q harness

$(VENV)/.base: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(INSTALL) --editable ".[dev]"
	touch $@
