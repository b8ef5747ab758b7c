# Needs only Python 3.11 or later and make. uv goes in .tools, and the locked libraries in .venv.
PYTHON ?= python3
UV := .tools/bin/uv

.PHONY: run test quick lint docs

run: $(UV)
	$(UV) run --locked --no-dev --all-extras oversight dashboard

test: $(UV)
	$(UV) run --locked pytest -n auto --dist loadfile

# One case of each test that is not `slow`. Run `make test` before you commit.
# The tests already fill every core, so threads within one only get in each other's way.
quick: $(UV)
	POLARS_MAX_THREADS=1 OPENBLAS_NUM_THREADS=1 $(UV) run --locked pytest -n auto --dist worksteal --quick -rfE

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
