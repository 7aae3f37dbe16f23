PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/python -m pip install
READY := .venv/ready

.PHONY: demo test lint docs bench pins

demo: $(READY)
	$(BIN)/runner demo

test: $(READY)
	$(BIN)/pytest -n auto --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/python -m tests.docs.generate

bench: $(READY)
	$(BIN)/python -m tests.benchmarks.bench

pins: $(READY)
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev --extra bedrock --extra embeddings --extra otel --extra serve --extra temporal --output-file pins.txt pyproject.toml

$(READY): pyproject.toml pins.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --quiet --constraint pins.txt --editable '.[dev,bedrock,embeddings,otel,serve,temporal]'
	touch $@
