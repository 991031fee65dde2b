PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Generating needs no framework, so its environment is quick to create; tests need them all.
BASE := $(VENV)/.base
DEV := $(VENV)/.dev

.PHONY: generate check proofs test lint bench dist

generate: $(BASE)
	$(BIN)/symact generate --out generated

check: $(BASE)
	$(BIN)/symact generate --out generated --check

proofs: $(BASE)
	$(BIN)/symact prove

test: $(DEV)
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check --exclude generated --exclude '*.md' .
	$(BIN)/mypy generator
	$(BIN)/mypy templates

bench: $(DEV)
	$(BIN)/symact bench

dist: $(DEV)
	$(BIN)/python -m build
	$(BIN)/twine check dist/*

$(BASE): pyproject.toml constraints.txt
	mkdir -p generated
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -c constraints.txt sympy jinja2 numpy tqdm
	$(BIN)/pip install -q --no-deps -e .
	touch $@

$(DEV): $(BASE)
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@
