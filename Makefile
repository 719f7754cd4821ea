PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo lint test

install: .venv/has-base  ## Install into .venv

demo: install  ## Run the pipeline and its page on synthetic series, with no broker
	$(BIN)/streamcode demo $(ARGS)

.PHONY: kafka
kafka:  ## Run a Kafka broker on 127.0.0.1:9092, in the foreground
	$(PYTHON) deploy/kafka/broker.py $(PORT)

.PHONY: stack
stack: install  ## Run Kafka, the service, a publisher and Prometheus until Ctrl-C, without Docker
	$(BIN)/python -m deploy.stack $(ARGS)

.PHONY: bench
bench: .venv/has-bench  ## Measure the codecs beside their peers: make bench DATA=folder [CHART=file.svg]
	$(if $(DATA),,$(error name a folder of recordings: make bench DATA=folder))
	$(BIN)/python benchmarks/sizes.py "$(DATA)" "$(or $(CHART),bench.svg)"
	$(BIN)/python benchmarks/speed.py "$(DATA)"
	$(BIN)/python benchmarks/max_error.py "$(DATA)"
	$(BIN)/python benchmarks/zarr_sizes.py "$(DATA)"
	$(BIN)/python benchmarks/calls.py

lint: .venv/has-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.PHONY: programs
programs:  ## Install the programs that the tests need, if any is missing
	@$(PYTHON) tests/support/programs.py

test: programs lint  ## Run every check, on a broker of its own
	$(BIN)/python -m tests.support.warm
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "streamcode needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.$(if $(filter base,$*),,[$*])'
	@touch $@
