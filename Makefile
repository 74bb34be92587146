# Each target sets up what it needs in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench plugin wine lowest clean

demo: .venv/with-explore
	$(BIN)/geotraj demo

test: .venv/with-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: .venv/with-lint plugin
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy geotraj qgis_plugin
	$(BIN)/lint-imports
	rm -rf build/plugin
	$(BIN)/python -m zipfile -e dist/geotraj_qgis-*.zip build/plugin
	$(BIN)/bandit -q -r build/plugin

# ONLY names some of the benchmarks: make bench ONLY="dtw_speed quality"
bench: .venv/with-bench
	$(BIN)/python -m benchmarks $(ONLY)

plugin:
	rm -f dist/geotraj_qgis-*.zip
	$(PYTHON) qgis_plugin/build.py $(PLUGIN_OPTIONS)

# Set up, the demo and the I/O tests on a Windows Python. It needs wine and micromamba.
wine: $(BIN)/python
	$(BIN)/python -m tests.windows.wine build/wine

# The tests, with the lowest version that pyproject.toml allows of each dependency.
lowest:
	$(PYTHON) -m venv --clear build/lowest
	sed -n '/^dependencies/,/^test = /p' pyproject.toml | tr '"' '\n' \
		| sed -n 's/\[.*\]//; s/>=\([^,]*\).*/==\1/p' > build/lowest/pins.txt
	build/lowest/bin/python -m pip install --constraint build/lowest/pins.txt --editable ".[test]"
	NUMBA_CACHE_DIR=build/lowest/kernels build/lowest/bin/pytest --ignore tests/qgis $(ONLY)

clean:
	rm -rf .venv build demo dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "geotraj needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
