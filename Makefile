# Needs only Python 3.11 or later. `make demo PYTHON=python3.13` picks the interpreter for a new environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Without cached bytecode, every test process would compile the package and the tests again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -n 2

.PHONY: demo quick test lint install clean

# Libraries are compiled to bytecode as they are first imported, since the demo loads only a part of them.
demo: $(VENV)/demo-installed
	PYTHONDONTWRITEBYTECODE= $(BIN)/mcpbench demo
	@echo "To have the mcpbench command in this shell, run: . $(BIN)/activate"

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

$(VENV)/demo-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(call install,.)
	@touch $@

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(call install,.[test$(comma)lint])
	@# The tests start many processes, whose imports take several times as long without bytecode.
	@$(BIN)/python -m compileall -qq -j0 -x '/tests/' $(VENV)/lib mcpbench || true
	@touch $@ $(VENV)/demo-installed

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "mcpbench needs Python 3.11 or later.")'
	$(PYTHON) -m venv $(VENV)

# uv installs several times as fast as pip. It does not read pip's settings, so behind a mirror pip may have to do it.
comma := ,
define install
	@echo "Installing into $(VENV)"
	@{ $(BIN)/pip install --quiet --constraint constraints.txt uv && \
	  $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable '$(1)'; \
	} >$(VENV)/uv.log 2>&1 || $(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '$(1)'
endef

clean:
	rm -rf $(VENV) .tools build dist
