PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL ?= $(BIN)/pip install

.PHONY: demo test test-slow test-extras docs lint speed survey

demo: .venv/installed
	$(BIN)/hetero-tsc demo

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist worksteal

# Full-length runs on the public data.
test-slow: .venv/installed-dev
	$(BIN)/pytest -m slow

# Other learners, the browser and sumo-gui. They need chromium and xvfb-run on the PATH.
test-extras: .venv/installed-dev .venv/installed-examples
	$(BIN)/pytest -m extras

docs: .venv/installed-dev
	$(BIN)/mkdocs build --strict

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports

speed: .venv/installed-peers
	$(BIN)/python -m benchmarks.speed

survey: .venv/installed
	$(BIN)/python -m benchmarks.survey

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -q -c constraints.txt -e .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -q -c constraints.txt -e '.[$*]'
	touch $@ .venv/installed
