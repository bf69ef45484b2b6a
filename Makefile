PYTHON ?= python3
VENV := .venv
CUDA_VENV := .venv-cuda
TESTABLE := $(VENV)/testable
BUILD_TOOLS := setuptools wheel ninja numpy rich
TEST_TOOLS := matplotlib pytest pytest-xdist expecttest mpmath transformers
# The libraries that users have around a model, for tests/pretrained.
LIBRARIES := accelerate peft sentence-transformers
LINTERS := ruff==0.17.8 mypy==2.5.0 clang-format==23.1.5
PYTEST_FLAGS ?= -q -n auto --maxprocesses 4 --dist worksteal
C_SOURCES = $(shell find csrc tests -regex '.*\.\(cpp\|hpp\|h\|cu\|cuh\)')
# Python is not built with the sanitizer, so its runtime has to be loaded first.
WITH_ASAN = LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1

.PHONY: build demo test test-quick lint test-cuda test-emulated-cuda test-sanitized test-other-cpus \
	test-install test-torch-suites test-architectures

build: $(VENV)/ready
	$(VENV)/bin/pip install --verbose --no-build-isolation --no-deps --editable .

# Byte-compiling every module takes longer than the install, so Python caches those that it imports.
unexport PYTHONDONTWRITEBYTECODE

$(VENV)/ready: Makefile
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --no-compile torch==2.13.0 $(BUILD_TOOLS)
	touch $@

$(TESTABLE): $(VENV)/ready
	$(VENV)/bin/pip install --quiet --no-compile $(TEST_TOOLS) $(LIBRARIES)
	touch $@

$(CUDA_VENV)/ready:
	$(PYTHON) -m venv $(CUDA_VENV)
	$(CUDA_VENV)/bin/pip install --quiet --no-compile torch==2.14.1 $(BUILD_TOOLS) $(TEST_TOOLS)
	touch $@

demo: build
	$(VENV)/bin/python -m myops demo

test: $(TESTABLE) build
	$(VENV)/bin/pytest $(PYTEST_FLAGS)

test-quick: $(TESTABLE) build
	$(VENV)/bin/pytest $(PYTEST_FLAGS) -m 'not slow' --thin 8

lint: $(TESTABLE)
	$(VENV)/bin/pip install --quiet $(LINTERS)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/clang-format --dry-run --Werror $(C_SOURCES)

test-cuda: $(CUDA_VENV)/ready
	FORCE_CUDA=1 TORCH_CUDA_ARCH_LIST=$${TORCH_CUDA_ARCH_LIST:-9.0} \
		$(CUDA_VENV)/bin/pip install --verbose --no-build-isolation --no-deps .
	$(CUDA_VENV)/bin/python tools/check_spills.py
	$(CUDA_VENV)/bin/pytest -q tests/operators/test_catalogue.py tests/cuda/test_cuda_build.py
	$(CUDA_VENV)/bin/pytest -q tests/compile/test_fusion.py -k frozen  # on the newer Inductor
	if $(CUDA_VENV)/bin/python -c 'import sys, torch; sys.exit(not torch.cuda.is_available())'; \
		then TORCH_DISABLE_NATIVE_JIT=1 $(CUDA_VENV)/bin/pytest $(PYTEST_FLAGS) --device cuda; \
		else $(MAKE) test-emulated-cuda; fi

test-emulated-cuda: $(TESTABLE) build
	$(VENV)/bin/python tests/emulation/build.py
	$(WITH_ASAN) $(VENV)/bin/pytest $(PYTEST_FLAGS) -m 'kernels and not huge' --thin $(or $(THIN),16) --emulate-cuda forward
	$(WITH_ASAN) $(VENV)/bin/pytest $(PYTEST_FLAGS) -m 'kernels and not huge' --thin $(or $(THIN),16) --emulate-cuda reversed

# --capture=sys lets a sanitizer's report through when it ends the process.
test-sanitized: $(TESTABLE)
	CXXFLAGS='-O1 -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all' \
		LDFLAGS='-fsanitize=address,undefined' MYOPS_BUILD_DIR=$(CURDIR)/build/sanitized/objects \
		$(VENV)/bin/python setup.py --quiet build --build-lib build/sanitized/lib
	PYTHONPATH=$(CURDIR)/build/sanitized/lib $(WITH_ASAN) \
		$(VENV)/bin/pytest $(PYTEST_FLAGS) --capture=sys -m 'not memory' --thin $(or $(THIN),4)

test-torch-suites: $(TESTABLE) build
	$(VENV)/bin/pytest $(PYTEST_FLAGS) --whole-suites tests/override/test_torch_suites.py

test-architectures: $(TESTABLE) build
	$(VENV)/bin/pytest $(PYTEST_FLAGS) --whole-suites tests/inference/test_architectures.py \
		tests/generation/test_decoders.py

test-other-cpus: $(TESTABLE) build
	$(VENV)/bin/python tests/other_cpus/run.py

test-install: $(TESTABLE)
	tests/install.sh $(VENV)/bin/python
