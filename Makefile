# Each target sets up what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint bench constraints

demo: .venv/.core
	$(BIN)/guardrails demo

test: .venv/.test
	$(BIN)/pytest -n auto -q

# The sample program is checked from outside the checkout, where a user's editor would see it.
lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && cp tests/typing/user_program.py "$$folder" && cd "$$folder" \
	  && "$(CURDIR)/$(BIN)/mypy" --strict user_program.py \
	  && PYRIGHT_PYTHON_IGNORE_WARNINGS=1 "$(CURDIR)/$(BIN)/pyright" --pythonpath "$(CURDIR)/$(BIN)/python" user_program.py

bench: .venv/.bench
	$(BIN)/python -m benchmarks

# Moves every dependency to its latest version.
constraints:
	$(PYTHON) -m venv --clear .venv-latest
	.venv-latest/bin/python -m pip install --quiet --editable ".[lint,bench]"
	{ echo '# The versions that the Makefile installs. `make constraints` writes this file.'; \
	  .venv-latest/bin/python -m pip list --format=freeze --exclude-editable --exclude pip --exclude setuptools; } > constraints.txt
	rm -rf .venv-latest

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	touch $@
