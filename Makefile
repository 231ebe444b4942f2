PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# Tests and commands start many processes, and each would otherwise compile every library again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test lint bench-setup

demo: $(VENV)/has-base
	$(BIN)/svmq demo

quick: $(VENV)/has-dev
	$(BIN)/pytest -n 2 --dist worksteal -m 'not server and not public_data' $(TESTS)

# More processes than cores, as these tests often wait. A file's tests stay together, to share its fixtures.
test: $(VENV)/has-dev
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder --cov --cov-report=term $(TESTS)

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench-setup: $(VENV)/has-bench

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile -c constraints.txt -e '.$(if $(filter base,$*),,[$*])'
	touch $@
