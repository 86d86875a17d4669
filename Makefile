# make [PRESET=multi30k] [JOBS=n]   install, run the pipeline, print its results
# make test | test-all | settings | experiments | ui [PORT=5000] | bench-gpu | install
# make bench [MODEL=folder]         beside the peers; with a trained model, on real lengths too
# make bench-quality [OPTIONS=...]  minutes to a dev score, beside the peers
# make check-gpu                    on a GPU host: needs no install and no network
# make bench-scale SAMPLE='text.en text.fr'

PYTHON ?= python3
PORT ?= 5000
BIN := .venv/bin
INSTALLED := .venv/installed
INSTALL_LOG := .venv/install.log

export PATH := $(CURDIR)/$(BIN):$(PATH)
export DVC_NO_ANALYTICS := 1
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: all install lint test test-all settings experiments ui bench bench-quality bench-gpu bench-scale check-gpu

all: $(INSTALLED)
ifdef PRESET
	@$(BIN)/aiayn preset '$(PRESET)'
endif
	@$(BIN)/aiayn repro $(if $(JOBS),--jobs '$(JOBS)')

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("error: Python 3.11 or later is needed. Try `make PYTHON=python3.12`.")'
	@echo 'Installing into .venv, which takes a few minutes. The log is $(INSTALL_LOG).'
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --constraint constraints.txt --editable '.[dev]' > $(INSTALL_LOG) 2>&1 \
		|| { cat $(INSTALL_LOG); echo 'error: the install failed; the cause is above.'; exit 2; } >&2
	@# As pip does for what is not editable. Containers often keep Python from caching it later.
	@$(BIN)/python -m compileall -qq src || true
	@touch $@

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	$(BIN)/pytest -n 2 --dist worksteal -m 'not slow'

test-all: lint
	$(BIN)/pytest -n 2 --dist worksteal

settings: $(INSTALLED)
	$(BIN)/python docs/write_settings.py

experiments: $(INSTALLED)
	@$(BIN)/aiayn experiments

ui: $(INSTALLED)
	@$(BIN)/aiayn ui --port '$(PORT)'

bench: $(INSTALLED) .venv-peers/installed
	$(BIN)/python benchmarks/peers.py $(if $(MODEL),--model '$(MODEL)')

bench-quality: $(INSTALLED) .venv-peers/installed
	$(BIN)/python benchmarks/quality.py measure $(OPTIONS)

bench-gpu: $(INSTALLED)
	$(BIN)/python benchmarks/gpu.py

# With .venv's Python if there is one, and else with the host's own.
check-gpu:
	PYTHONPATH=src $(PYTHON) benchmarks/check_gpu.py $(OPTIONS)

bench-scale: $(INSTALLED)
	$(BIN)/python benchmarks/scale.py $(SAMPLE)

.venv-peers/installed: benchmarks/peers.txt benchmarks/peers-no-deps.txt constraints.txt
	$(PYTHON) -m venv --clear .venv-peers
	.venv-peers/bin/pip install --constraint constraints.txt --requirement benchmarks/peers.txt
	.venv-peers/bin/pip install --no-deps --requirement benchmarks/peers-no-deps.txt
	@touch $@
