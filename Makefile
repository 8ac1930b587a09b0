# Each target sets up what it needs, in .venv. Python 3.11 or later is the only requirement.
PYTHON ?= python3
BIN := .venv/bin
# Compiling every installed module takes longer than installing it. Python compiles those in use, and must keep them.
INSTALL := pip install -qq --no-compile
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: export PGMATCH_HOME := $(CURDIR)/.demo
demo: export PGMATCH_DATABASE_URL :=
demo: .venv/.package
	mkdir -p .demo
	$(BIN)/python examples/make_customers.py .demo/customers.csv
	$(BIN)/pgmatch dedupe .demo/customers.csv --out .demo/entities.csv; \
		status=$$?; $(BIN)/pgmatch db stop; exit $$status

test: lint .venv/.dbt
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.package: pyproject.toml | $(BIN)/pip
	$(BIN)/$(INSTALL) --editable .
	touch $@

.venv/.tools: pyproject.toml | $(BIN)/pip
	$(BIN)/$(INSTALL) torch==2.13.0 --editable '.[dev,ray,semantic]'
	touch $@ .venv/.package

# Only the test of docs/dbt.md needs dbt, which pins many packages. From 1.12 on, installing it downloads a program.
.venv/.dbt: Makefile | $(BIN)/pip
	$(PYTHON) -m venv .venv/dbt
	.venv/dbt/bin/$(INSTALL) 'dbt-core>=1.11,<1.12' 'dbt-postgres>=1.11,<2'
	touch $@
