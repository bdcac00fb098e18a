PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Each worker has a control plane of its own, and mostly waits for it.
TEST_WORKERS ?= 3
FAULTS ?= 200
SEED ?= 1
FUZZ_SECONDS ?= 600
VERSION := $(shell sed -n 's/^version: //p' charts/kubegraft/Chart.yaml)
REPOSITORY ?= localhost/kubegraft
IMAGE ?= $(REPOSITORY):$(VERSION)
INSTALLER_PREFIX ?= localhost/kubegraft-installer-

.PHONY: help demo sandbox test test-slow e2e loaders interop bench chaos fuzz image images dist version lint format generate lock clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: $(VENV)/.installed ## Take a tour on a local API server; DEMO=--all for every kind
	$(BIN)/kubegraft demo $(DEMO)

sandbox: $(VENV)/.installed ## Open a shell on a local API server
	$(BIN)/kubegraft sandbox

# Every process that a test starts would otherwise compile its imports again.
unexport PYTHONDONTWRITEBYTECODE
# The tests are bound by the processor, and the API server spends a sixth less of it this way.
PYTEST = GOGC=400 $(BIN)/pytest -q -n $(TEST_WORKERS) --dist worksteal

test: lint ## Lint, then run all but the slow tests
	$(PYTEST) -m 'not slow'

test-slow: $(VENV)/.installed-dev ## The tests of restarts, upgrades, scale and Helm 3
	$(PYTEST) -m slow

e2e: $(VENV)/.installed-dev ## Build the image and test it on a real node (root, Debian)
	$(if $(E2E),,$(BIN)/python -m tests.loaders)
	$(BIN)/python -m tests.e2e $(E2E)

loaders: $(VENV)/.installed-dev ## The part of e2e that needs no node; LOADERS=node for one runtime
	$(BIN)/python -m tests.loaders $(LOADERS)

interop: $(VENV)/.installed-dev ## Test beside Prometheus, and cert-manager, Flux and Argo CD if you have them
	$(BIN)/python -m tests.interop $(INTEROP)

bench: $(VENV)/.installed-dev ## Measure speed and memory; BENCH=--json for a report
	@$(BIN)/python -m benchmarks $(BENCH)

chaos: $(VENV)/.installed-dev ## Use every kind while FAULTS things go wrong, in the order SEED gives
	$(BIN)/python -m tests.chaos --faults $(FAULTS) --seed $(SEED) $(CHAOS)

fuzz: $(VENV)/.installed-dev ## Fuzz each parser for FUZZ_SECONDS
	$(call install,'.[fuzz]')
	for target in klang paths yaml reviews; do $(BIN)/python -m tests.fuzz $$target $(FUZZ_SECONDS) || exit; done

image: ## Build the image as IMAGE, for this machine's processor
	docker build --tag $(IMAGE) .

images: ## Build each agent's installer as INSTALLER_PREFIX<runtime>:<agent version>
	for file in images/*/Dockerfile; do \
		tag=$(INSTALLER_PREFIX)$$(basename $$(dirname $$file)):$$(sed -n 's/^ARG AGENT_VERSION=//p' $$file); \
		docker build --file $$file --tag $$tag images || exit; \
	done

dist: | $(BIN)/python ## Put the wheel, the release notes, and the chart for the image REPOSITORY into dist; needs helm
	rm -rf dist build/kubegraft && mkdir -p build && cp -r charts/kubegraft build
	sed 's|repository: localhost/kubegraft$$|repository: $(REPOSITORY)|' charts/kubegraft/values.yaml > build/kubegraft/values.yaml
	helm package build/kubegraft --destination dist
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	awk '/^## / {wanted = $$2 == "$(VERSION)"; next} wanted' CHANGELOG.md > dist/notes.md
	test -s dist/notes.md

version: ## Print the version of the package, the chart and the image
	@echo $(VERSION)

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
	@echo "Making $(VENV)"
	@$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); exit 1; }

$(BIN)/uv: | $(BIN)/python
	@echo "Fetching uv, which installs the rest"
	@$(BIN)/pip install --quiet --disable-pip-version-check -c requirements/dev.txt uv

# uv is much faster than pip, and shows its progress. It gets pip's index, and pip takes over if it cannot connect.
install = @UV_DEFAULT_INDEX="$${UV_DEFAULT_INDEX:-$${PIP_INDEX_URL:-$$($(BIN)/pip config get global.index-url 2>/dev/null)}}" \
	$(BIN)/uv pip install --python $(BIN)/python -c requirements/dev.txt -e $(1) \
	|| $(BIN)/pip install -c requirements/dev.txt -e $(1)

INSTALL_INPUTS = pyproject.toml requirements/dev.txt charts/kubegraft/Chart.yaml

$(VENV)/.installed: $(INSTALL_INPUTS) | $(BIN)/uv
	$(call install,.)
	@touch $@

$(VENV)/.installed-dev: $(INSTALL_INPUTS) | $(BIN)/uv
	$(call install,'.[dev]')
	@touch $@ $(VENV)/.installed
