# Needs only Python 3.11 or later. Further pytest arguments go in ARGS.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: conformance test lint mutants soak deploys benchmark

# Exit codes 4 and 5 mean that no run began, so there is no report to make.
conformance: $(READY)
	@$(BIN)/pytest-quota run $(ARGS); code=$$?; \
	if [ $$code -lt 4 ]; then $(BIN)/pytest-quota report; fi; exit $$code

# ARGS="-m slow" runs the others, for which CI has no time.
test: $(READY)
	$(BIN)/pytest tests -n 3 --dist loadfile --durations 10 -m "not slow" $(ARGS)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

mutants: $(READY)
	$(BIN)/python -m tests.mutants $(ARGS)

soak: $(READY)
	$(BIN)/python -m tests.soak $(ARGS)

deploys: $(READY)
	$(BIN)/python -m tests.check.deploys $(or $(ARGS),0 500)

benchmark: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[kind,dev]'
	@touch $@
