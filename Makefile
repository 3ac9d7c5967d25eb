# Needs only Python 3.11 or later. `make demo PYTHON=python3.13` picks the interpreter for a new environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Without cached bytecode, every test process would compile the package and the tests again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -n 2

.PHONY: demo quick test lint install clean

demo: install
	$(BIN)/mcpbench demo

# All but the tests marked `slow`. The first time after a kernel has changed, numba's compiling adds about a minute.
quick: install
	$(PYTEST) --dist worksteal -m "not slow" $(ARGS)

test: install
	$(PYTEST) --dist loadgroup $(ARGS)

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
