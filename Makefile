PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint speed survey

demo: .venv/installed
	$(BIN)/hetero-tsc demo

test: .venv/installed-dev
	$(BIN)/pytest -n auto

# Full-length runs on the public data.
test-slow: .venv/installed-dev
	$(BIN)/pytest -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

speed: .venv/installed-peers
	$(BIN)/python -m benchmarks.speed

survey: .venv/installed
	$(BIN)/python -m benchmarks.survey

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e '.[$*]'
	touch $@ .venv/installed
