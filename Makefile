PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Each worker has a control plane of its own, and mostly waits for it.
TEST_WORKERS ?= 3
FAULTS ?= 200
SEED ?= 1
FUZZ_SECONDS ?= 600
IMAGE ?= localhost/kubegraft:0.1.0
INSTALLER_PREFIX ?= localhost/kubegraft-installer-

.PHONY: help demo sandbox test e2e loaders bench chaos fuzz image images lint format generate lock clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: $(VENV)/.installed ## Take a tour on a local API server; DEMO=--all for every kind
	$(BIN)/kubegraft demo $(DEMO)

sandbox: $(VENV)/.installed ## Open a shell on a local API server
	$(BIN)/kubegraft sandbox

test: lint ## Lint, then run every test that needs no root
	$(BIN)/pytest -q -n $(TEST_WORKERS) --dist worksteal

e2e: $(VENV)/.installed-dev ## Build the image and test it on a real node (root, Debian)
	$(if $(E2E),,$(BIN)/python -m tests.loaders)
	$(BIN)/python -m tests.e2e $(E2E)

loaders: $(VENV)/.installed-dev ## The part of e2e that needs no node; LOADERS=node for one runtime
	$(BIN)/python -m tests.loaders $(LOADERS)

bench: $(VENV)/.installed-dev ## Measure speed and memory; BENCH=--json for a report
	@$(BIN)/python -m benchmarks $(BENCH)

chaos: $(VENV)/.installed-dev ## Use every kind while FAULTS things go wrong, in the order SEED gives
	$(BIN)/python -m tests.chaos --faults $(FAULTS) --seed $(SEED) $(CHAOS)

fuzz: $(VENV)/.installed-dev ## Fuzz each parser for FUZZ_SECONDS
	$(BIN)/pip install --quiet -c requirements/dev.txt -e '.[fuzz]'
	for target in klang paths reviews; do $(BIN)/python -m tests.fuzz $$target $(FUZZ_SECONDS) || exit; done

image: ## Build the image as IMAGE, for this machine's processor
	docker build --tag $(IMAGE) .

images: ## Build each agent's installer as INSTALLER_PREFIX<runtime>:<agent version>
	for file in images/*/Dockerfile; do \
		tag=$(INSTALLER_PREFIX)$$(basename $$(dirname $$file)):$$(sed -n 's/^ARG AGENT_VERSION=//p' $$file); \
		docker build --file $$file --tag $$tag images || exit; \
	done

lint: $(VENV)/.installed-dev ## Check style, types and import layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev ## Format the code
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

generate: $(VENV)/.installed ## Write the CRDs from their models
	$(BIN)/python -m crds.catalog

lock: $(VENV)/.installed-dev ## Pin the dependencies again; UPGRADE=--upgrade moves them forward
	$(LOCK) --all-extras -o requirements/dev.txt
	$(LOCK) -c requirements/dev.txt --no-emit-package py-rattler --generate-hashes -o requirements/image.txt

LOCK = $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-annotate \
	--custom-compile-command 'make lock' $(UPGRADE)

clean: ## Remove the environment and build products
	rm -rf $(VENV) build dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "kubegraft needs Python 3.11 or later; set PYTHON=...")'
	$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); exit 1; }

$(VENV)/.installed: pyproject.toml requirements/dev.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c requirements/dev.txt -e .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml requirements/dev.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c requirements/dev.txt -e '.[dev]'
	@touch $@ $(VENV)/.installed
