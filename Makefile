PYTHON ?= python3
BIN := .venv/bin

# Python, dependency versions and source of each install that check-install tries.
INSTALLS ?= 3.11,lowest-direct,wheel 3.11,highest,git 3.13,lowest-direct,git 3.13,highest,wheel

.PHONY: bench check-install demo test

demo: .venv/.core
	$(BIN)/kentroid fit examples/penguins.csv --out build/demo --force

test: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

check-install: $(BIN)/uv
	PATH="$(CURDIR)/$(BIN):$$PATH" tests/install/check.sh $(INSTALLS)

bench: .venv/.bench
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# One package at a time, so that a peer with no build for this machine is only skipped.
.venv/.bench: .venv/.core
	$(BIN)/python -c 'import tomllib; extras = tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]; print(*extras["bench"], sep="\n")' \
	| while read -r package; do \
		$(BIN)/python -m pip install --quiet --prefer-binary "$$package" || echo "Could not install $$package"; \
	done
	touch $@

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
