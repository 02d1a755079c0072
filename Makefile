# The front door; CMake does the work. docs/building.md describes each target.

# Not taken from the environment, where conda's compilers set it, and `make clean` would delete what it names.
BUILD := build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
# For CMake, such as -DDREN_CUDA=OFF.
OPTIONS ?=
PYTHON ?= python3

PACKAGES := g++ cmake ninja-build libstb-dev nlohmann-json3-dev libcli11-dev libutf8proc-dev curl ca-certificates \
            libjpeg-dev libtiff-dev libwebp-dev
TEST_PACKAGES := libgtest-dev libgmock-dev

# $(call build,FOLDER,CMAKE OPTIONS,TARGET)
define build
	@CMAKE_GENERATOR=$$(command -v ninja >/dev/null && echo Ninja || echo 'Unix Makefiles') \
	  cmake -S . -B $1 --log-level=NOTICE $2 $(OPTIONS) || \
	  { echo "If something is missing, 'make packages' installs it: $(PACKAGES)"; exit 1; }
	@cmake --build $1 --parallel $(JOBS) --target $3
endef

.PHONY: program packages test-packages demo test test-emulated gpu-check exercises bench fuzz static install package clean
.NOTPARALLEL:

program:
	$(call build,$(BUILD),,dren)

packages:
	@cmake/packages.sh $(PACKAGES)

test-packages:
	@cmake/packages.sh $(PACKAGES) $(TEST_PACKAGES)

demo: packages program
	$(BUILD)/dren demo

test: test-packages
	$(call build,$(BUILD),-DDREN_TESTS=ON,all)
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --exclude-regex '^emulated'

test-emulated: test-packages
	$(call build,$(BUILD),-DDREN_TESTS=ON,emulated)
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --tests-regex '^emulated'

gpu-check:
	$(call build,$(BUILD),-DDREN_TESTS=ON -DDREN_CUDA=ON,gpu_check)
	$(BUILD)/gpu-check/run

exercises: test-packages
	$(call build,$(BUILD),-DDREN_TESTS=ON,exercises)
	$(BUILD)/tests/exercises/exercises

bench: program
	DREN_BUILD=$(BUILD) $(PYTHON) tests/bench/compare.py
	DREN_BUILD=$(BUILD) $(PYTHON) tests/bench/tables.py

SECONDS := 600
fuzz:
	$(if $(TARGET),,$(error Name a file of tests/fuzz, as in: make fuzz TARGET=safetensors))
	$(call build,$(BUILD)-fuzz,-DCMAKE_CXX_COMPILER=clang++-22 -DDREN_TESTS=ON -DDREN_FUZZ=ON -DDREN_CUDA=OFF,fuzz_$(TARGET))
	cd $(BUILD)-fuzz && tests/fuzz/fuzz_$(TARGET) -max_total_time=$(SECONDS) -timeout=100 -print_final_stats=1 corpus/$(TARGET)

static:
	$(call build,$(BUILD)-static,-DDREN_MINIMAL=ON,dren)

install: program
	cmake --install $(BUILD) --prefix $(PREFIX)

package: program
	cd $(BUILD) && cpack

clean:
	rm -rf $(BUILD) $(BUILD)-fuzz $(BUILD)-static
