# Needs Python 3.11+, a C++ compiler and make. Everything else goes into .venv/, .dotnet/ and build/.
PYTHON ?= python3
JOBS ?= $(shell nproc)
WERROR ?= OFF
BIN := $(CURDIR)/.venv/bin
C_SOURCES = $(wildcard $(shell git ls-files --cached --others --exclude-standard '*.c' '*.cpp' '*.h'))

.PHONY: build test lint format clean

.venv/bin/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

# One stamp for each dependency group. The editable install skips CMake: `build` runs it incrementally.
.venv/%.installed: pyproject.toml | .venv/bin/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --group $* --editable . \
		--config-setting wheel.cmake=false --config-setting editable.mode=inplace
	@touch $@

build/CMakeCache.txt: | .venv/build.installed
	$(BIN)/cmake -S . -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo -DMIXEDTRACE_WERROR=$(WERROR) --log-level=WARNING

build: .venv/build.installed build/CMakeCache.txt
	@$(BIN)/cmake --build build --parallel $(JOBS) -- --no-print-directory
	@$(BIN)/cmake --install build --prefix .

test: .venv/dev.installed build
	$(BIN)/pytest --numprocesses $(JOBS) $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(C_SOURCES) </dev/null

format: .venv/dev.installed
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(C_SOURCES)

clean:
	rm -rf build mixedtrace/lib
