PYTHON ?= python3
PREFIX ?= $(HOME)/.local
EXTRAS ?= mcp,ui
BIN := .venv/bin
NEEDS_PYTHON = $(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("This needs Python 3.11 or later: make PYTHON=python3.12 $(MAKECMDGOALS)")'

.PHONY: test lint demo bench mutants docs pictures install clients

test: lint clients
	$(BIN)/pytest -n auto

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports

demo: .venv/base
	$(BIN)/git-loop demo

bench: .venv/dev
	$(BIN)/pip install --quiet prek
	$(BIN)/python -m tests.bench $(ONLY)

mutants: .venv/dev
	$(BIN)/pip install --quiet mutmut
	$(BIN)/mutmut run
	$(BIN)/mutmut results

docs: .venv/dev
	$(BIN)/python -m tests.support.reference
	$(BIN)/python -m tests.formats.recording

# Needs Chromium on PATH.
pictures: .venv/dev
	$(BIN)/python -m tests.support.pictures

# The real agent CLIs that the tests run against a scripted model.
clients: .venv/dev
	$(BIN)/python -m tests.support.clients

install:
	@$(NEEDS_PYTHON)
	$(PYTHON) -m venv "$(PREFIX)/lib/git-loop"
	"$(PREFIX)/lib/git-loop/bin/pip" install --quiet '.[$(EXTRAS)]'
	mkdir -p "$(PREFIX)/bin" "$(PREFIX)/share/man/man1"
	ln -sf "$(PREFIX)/lib/git-loop/bin/git-loop" "$(PREFIX)/bin/"
	ln -sf "$(PREFIX)/lib/git-loop/share/man/man1/git-loop.1" "$(PREFIX)/share/man/man1/"
	@echo "Installed $(PREFIX)/bin/git-loop; that folder must be on your PATH."

.venv/base: pyproject.toml
	@$(NEEDS_PYTHON)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: .venv/base
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
