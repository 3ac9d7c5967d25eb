# Needs only Python 3.11 or later. `make demo PYTHON=python3.13` picks the interpreter for a new environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo quick test lint install clean

demo: install
	$(BIN)/mcpbench demo

# The tests that need no cluster, server or browser.
quick: install
	$(BIN)/python -m pytest -n 2 -m "not slow" $(ARGS)

test: install
	$(BIN)/python -m pytest -n 2 --dist loadgroup $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "mcpbench needs Python 3.11 or later.")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[test,lint]'
	@# Imports take several times as long without bytecode. pip would use one core, and compile the libraries' tests.
	-@$(BIN)/python -m compileall -qq -j0 -x '/tests/' $(VENV)/lib mcpbench
	touch $@

clean:
	rm -rf $(VENV) .tools build dist
