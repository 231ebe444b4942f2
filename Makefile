PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST := $(VENV)/lowest
QUICK := -n 2 --dist worksteal -m 'not server and not public_data'

# Tests and commands start many processes, and each would otherwise compile every library again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick lowest test lint bench-setup

demo: $(VENV)/has-base
	$(BIN)/svmq demo

quick: $(VENV)/has-dev
	$(BIN)/pytest $(QUICK) $(TESTS)

# The quick tests again, with the lowest version of each dependency that pyproject.toml allows.
lowest: $(LOWEST)/installed
	$(LOWEST)/bin/pytest -q -p no:cacheprovider --disable-warnings $(QUICK) $(TESTS)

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

# The test tools have no bounds, so they keep their versions from constraints.txt.
$(LOWEST)/installed: $(VENV)/has-dev
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile -q --python $(LOWEST) --resolution lowest-direct --no-header --no-annotate \
		pyproject.toml --extra delta --extra onnx --extra s3 >$(LOWEST)/lowest.txt
	awk -F== 'NR == FNR { lowest[$$1] } NR == FNR || !($$1 in lowest)' $(LOWEST)/lowest.txt constraints.txt \
		>$(LOWEST)/constraints.txt
	$(BIN)/uv pip install -q --python $(LOWEST) -c $(LOWEST)/constraints.txt -e '.[dev]'
	touch $@

$(VENV)/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile -c constraints.txt -e '.$(if $(filter base,$*),,[$*])'
	touch $@
