# Needs only Python 3.11 or later and make. uv goes in .tools, and the locked libraries in .venv.
PYTHON ?= python3
UV := .tools/bin/uv

.PHONY: run test lint docs

run: $(UV)
	$(UV) run --locked --no-dev --all-extras oversight dashboard

test: $(UV)
	$(UV) run --locked pytest -n auto --dist loadfile

lint: $(UV)
	$(UV) run --locked ruff check .
	$(UV) run --locked ruff format --check .
	$(UV) run --locked mypy
	$(UV) run --locked lint-imports

docs: $(UV)
	$(UV) run --locked python -m tests.support.reference

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet "uv>=0.13"
