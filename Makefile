# Needs Python 3.11+, a C++ compiler and make. Everything else goes into .venv/, .dotnet/ and build/.
PYTHON ?= python3
JOBS ?= $(shell nproc)
WERROR ?= OFF
COMMA := ,
BIN := .venv/bin
CONFIGURE = >/dev/null $(BIN)/cmake -S . -DCMAKE_BUILD_TYPE=RelWithDebInfo -DMIXEDTRACE_WERROR=$(WERROR)
NATIVE_TESTS = build/native-tests$(if $(SANITIZE),-$(firstword $(subst $(COMMA), ,$(SANITIZE))))
C_SOURCES = $(shell find benchmarks devtools profiler_native samples shadowstack tests -name '*.[ch]' -o -name '*.cpp')

# Many images set this. Each of the tests' thousands of commands would then compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: build demo wheels test test-long test-native test-cross test-nuget bench bench-parts lint format clean

.venv/bin/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

# One stamp for each dependency group. The editable install skips CMake: `build` runs it incrementally.
.venv/%.installed: pyproject.toml | .venv/bin/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --group $* --editable . \
		--config-setting wheel.cmake=false --config-setting editable.mode=inplace
	@touch $@

build: .venv/build.installed
	@$(CONFIGURE) -B build
	@$(BIN)/cmake --build build --parallel $(JOBS) -- --no-print-directory
	@$(BIN)/cmake --install build --prefix . >/dev/null

demo: build
	@command=$$($(BIN)/python -m devtools program --any-sdk samples/shop/Shop.cs samples/shop/thumbnail.c) && \
		eval $(BIN)/mixedtrace run --native --force -o demo.mxt -- "$$command"

wheels: .venv/dev.installed
	$(BIN)/python -m devtools.wheels

# SANITIZE=address,undefined or SANITIZE=thread
test-native: .venv/build.installed
	@$(CONFIGURE) -B $(NATIVE_TESTS) -DMIXEDTRACE_TESTS=ON -DMIXEDTRACE_SANITIZE=$(SANITIZE)
	@$(BIN)/cmake --build $(NATIVE_TESTS) --parallel $(JOBS) -- --no-print-directory
	$(BIN)/ctest --test-dir $(NATIVE_TESTS) --output-on-failure --no-tests=error

# The same tests for the ARM targets, under qemu-user.
test-cross: .venv/dev.installed
	$(BIN)/python -m devtools.cross $(ARGS)

test: .venv/dev.installed build test-native
	$(BIN)/python -m devtools dotnet
	$(BIN)/python -m devtools pprof
	$(BIN)/pytest --numprocesses $(JOBS) -m "not long and not nuget" $(ARGS)

# The same tests on the older runtimes, and those that take long.
test-long: .venv/dev.installed build
	$(BIN)/python -m devtools dotnet
	$(BIN)/pytest --numprocesses $(JOBS) -m "long and not nuget" $(ARGS)

# The tests that restore packages. RestoreSources=FOLDER replaces the configured NuGet sources.
test-nuget: .venv/dev.installed build
	$(BIN)/python -m devtools gcdump
	$(BIN)/python -m devtools runtimes >/dev/null
	$(BIN)/pytest --numprocesses $(JOBS) -m nuget $(ARGS)

bench: .venv/dev.installed build
	$(BIN)/python -m benchmarks $(ARGS)

bench-parts: .venv/build.installed
	@$(CONFIGURE) -B build/native-tests -DMIXEDTRACE_TESTS=ON -DMIXEDTRACE_SANITIZE=
	@$(BIN)/cmake --build build/native-tests --parallel $(JOBS) --target parts -- --no-print-directory
	build/native-tests/benchmarks/parts/parts

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(C_SOURCES)

format: .venv/dev.installed
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(C_SOURCES)

clean:
	rm -rf build mixedtrace/lib
