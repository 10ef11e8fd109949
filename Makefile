PYTHON ?= python3
BIN := .venv/bin

.PHONY: install test lint api floors demo space gpu

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	for folder in spaces metrics/*/; do $(BIN)/mypy $$folder || exit 1; done  # apart, since each has an app.py
	$(BIN)/lint-imports

api: install
	$(BIN)/python tests/api_page.py

# The quick tests, with the oldest releases that we allow of the libraries that trainers pin.
FLOORS = $(shell sed -nE 's/^ +"(accelerate|datasets|evaluate|peft|transformers)>=([0-9.]+).*/\1==\2/p' pyproject.toml)

.venv-floors/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-floors
	.venv-floors/bin/pip install --constraint constraints.txt --editable . $(FLOORS) griffe2md pytest pytest-xdist python-docx trl
	touch $@

floors: .venv-floors/installed
	.venv-floors/bin/pytest --numprocesses 2 --dist loadfile -m "not slow" --ignore tests/test_space.py

demo: install
	$(BIN)/python examples/demo.py

space: install
	$(BIN)/python spaces/app.py

# The timings run in an empty folder, since a benchmark reuses the results that it finds.
gpu: install
	@$(BIN)/python -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch sees no CUDA GPU here.')"
	HF_HUB_OFFLINE=1 $(BIN)/pytest -m cuda --durations 5
	cd "$$(mktemp -d)" && HF_HUB_OFFLINE=1 "$(CURDIR)/$(BIN)/python" "$(CURDIR)/benchmarks/overhead.py"
