# A front for CMake. docs/development.md describes the targets.
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
REPORTS ?=
PREFIX ?=
DEVICE ?= $(if $(shell command -v nvidia-smi),cuda,opencl)
GPU_BENCH ?= q8_0:131072 q4_0:8192 q4_k:8192 bf16:8192
SANITIZED_TESTS ?= $(patsubst %,tests/e2e/test_%.py,documents folders run serve_access serve_reuse state)
LONGWAVE ?= $(CURDIR)/build/longwave
export LONGWAVE

BIN := .venv/bin
# -g1 gives the reports their files and lines, and compiles faster than -g.
SANITIZE := -DLW_TESTS=ON -DLW_CUDA=OFF -DLW_MPI=OFF -DLW_INSTALL=OFF \
	-DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS
# It is Clang's, since only that has libFuzzer, and so the tests and the fuzzers share one build.
ASAN := $(SANITIZE)="-O2 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all" \
	-DCMAKE_C_COMPILER=clang-14 -DLW_FUZZ=ON
TSAN := $(SANITIZE)="-O2 -g1 -fsanitize=thread" -DLW_WERROR=OFF
AARCH64 := -DCMAKE_TOOLCHAIN_FILE="$(CURDIR)/cmake/aarch64.cmake"
SYSROOT := $(CURDIR)/build-aarch64/sysroot
WHEEL_TOOLS := build/wheel-tools
# GCC 12's ThreadSanitizer cannot start under the wide address randomisation of newer kernels.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)

C_FILES = $(shell find $(wildcard include src apps python tests bench examples) -name '*.[ch]' -o -name '*.cl')

# These take a folder, then options; ctest may then take words to put before the command.
configure = cmake -S . -B $(1) --log-level=WARNING $(CMAKE_FLAGS) $(2)
build = $(call configure,$(1),$(2)) && MAKEFLAGS=--no-print-directory cmake --build $(1) -j $(JOBS)
ctest = cd $(1) && $(3) ctest -j $(JOBS) --output-on-failure --no-tests=error $(2) \
	$(call report,--output-junit,ctest)
# A file's tests stay together, with their fixtures. torch's idle threads must not spin on another worker's core.
pytest = OMP_WAIT_POLICY=passive $(BIN)/python -m pytest -n $(JOBS) --maxprocesses 4 --dist loadfile $(1) \
	$(call report,--junit-xml,pytest)
# Python cannot load a library that has sanitizers, so the tests of that still take build's.
sanitized = LONGWAVE="$(CURDIR)/$(1)/longwave" $(FIXED_ADDRESSES) env \
	$(call pytest,$(SANITIZED_TESTS) -m "not gpu and not mpi")
report = $(if $(REPORTS),$(1) "$(abspath $(REPORTS))/$@.$(2).xml")

EXTRAS := test-reference test-python test-install test-browser test-documents test-gpu test-gpu-models \
	test-cuda test-mpi test-asan test-fuzz test-tsan test-aarch64 test-avx512
PYTHON_PACKAGES := $(patsubst %,.venv/has/%/requirements.txt,tests tests/reference tests/python)
PACKAGES := packages-build packages-test packages-browser packages-cross packages-mpi packages-clang \
	packages-documents packages-deb packages-wheel packages-install packages-lint
.PHONY: all run install deb wheel test test-c test-e2e test-extras $(EXTRAS) test-python-newest test-python-oldest \
	test-build aarch64 gpu-check lint lint-style lint-tidy format clean
.NOTPARALLEL:

all:
	@scripts/packages.sh --check build
	$(call build,build,-DLW_TESTS=OFF)

run: packages-build all
	scripts/demo.sh

install: all
	cmake --install build $(if $(PREFIX),--prefix "$(PREFIX)")

deb: packages-deb all
	cd build && cpack

wheel: packages-wheel $(WHEEL_TOOLS)/requirements.txt
	$(call build,build) --target wheel_program
	$(WHEEL_TOOLS)/bin/python packaging/wheel/make_wheel.py build

aarch64: packages-cross
	scripts/sysroot.sh "$(SYSROOT)"
	$(call build,build-aarch64/whole,$(AARCH64) -DLW_SYSROOT="$(SYSROOT)" -DLW_CUDA=OFF -DLW_MPI=OFF)

test: test-c test-e2e

test-build: packages-test
	$(call build,build,-DLW_TESTS=ON)

test-c: test-build
	$(call ctest,build,-LE 'gpu|oclgrind')

test-e2e: test-build .venv/has/tests/requirements.txt
	$(call pytest,tests/e2e -m "not gpu and not mpi")

test-extras: $(EXTRAS)

test-reference: test-build .venv/has/tests/requirements.txt .venv/has/tests/reference/requirements.txt \
		.venv/vocabularies
	$(call pytest,tests/reference -m "not gpu and not mpi")

test-python: test-python-newest test-python-oldest

test-python-newest: test-build $(PYTHON_PACKAGES)
	$(call pytest,tests/python)

test-python-oldest: test-build $(PYTHON_PACKAGES) .venv/oldest
	PYTHONPATH=.venv/oldest PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
		$(call pytest,-p xdist.plugin -p timeout tests/python/test_patch_*.py -m "not newest")

test-install: packages-install test-build wheel .venv/has/tests/requirements.txt
	$(call pytest,tests/install)

test-browser: packages-browser test-build .venv/has/tests/requirements.txt .venv/has/tests/browser/requirements.txt
	$(call pytest,tests/browser)

test-documents: packages-documents test-build .venv/has/tests/requirements.txt
	$(call pytest,tests/documents)

test-gpu: packages-cross test-build
	$(call ctest,build,-L 'gpu|oclgrind')

test-gpu-models: test-build .venv/has/tests/requirements.txt .venv/has/tests/reference/requirements.txt
	$(call pytest,tests/e2e/test_binding.py tests/e2e/test_device.py tests/reference/test_families.py -m gpu)

# It runs no kernel, so it needs no GPU.
test-cuda: .venv/has/tests/gpu/requirements.txt
	$(call build,build-cuda,-DLW_GPU_CHECK_ONLY=ON -DLW_CHECK_DEVICE=cuda -DLW_WERROR=ON \
		-DLW_NVCC_PROGRAM="$$(echo "$(CURDIR)"/.venv/lib/python3*/site-packages/nvidia/cu13/bin/nvcc)")
	$(call ctest,build-cuda,-L mock)

test-mpi: packages-mpi test-build .venv/has/tests/requirements.txt .venv/has/tests/reference/requirements.txt
	$(call pytest,tests/e2e/test_ranks.py tests/reference/test_families.py -m mpi)

# It needs only a C compiler, CMake, and nvcc or the OpenCL headers.
gpu-check:
	$(call build,build-gpu,-DLW_GPU_CHECK_ONLY=ON -DLW_CHECK_DEVICE=$(DEVICE))
	$(call ctest,build-gpu,-L gpu)
	build-gpu/tests/gpu/bench_gpu $(DEVICE) $(GPU_BENCH)

test-asan: packages-clang test-build .venv/has/tests/requirements.txt
	$(call build,build-asan,$(ASAN))
	$(call ctest,build-asan,-LE 'gpu|oclgrind|fuzz',ASAN_OPTIONS=allocator_may_return_null=1 $(FIXED_ADDRESSES))
	$(call sanitized,build-asan)

# A search of FUZZ_SECONDS may take longer than any test is allowed.
test-fuzz: packages-clang
	$(call build,build-asan,$(ASAN))
	$(call ctest,build-asan,-L fuzz $(if $(FUZZ_SECONDS),--timeout $$(($(FUZZ_SECONDS) + 600))),$(FIXED_ADDRESSES))

test-tsan: test-build .venv/has/tests/requirements.txt
	$(call build,build-tsan,$(TSAN))
	$(call ctest,build-tsan,-L threads,$(FIXED_ADDRESSES))
	$(call sanitized,build-tsan)

test-aarch64: aarch64 test-build .venv/has/tests/requirements.txt
	$(call ctest,build-aarch64/whole)
	$(call pytest,tests/aarch64)

test-avx512: packages-cross
	$(call build,build-avx512,-DLW_KERNELS_ONLY=ON -DLW_EMULATE_AVX512=ON)
	$(call ctest,build-avx512)

lint: lint-style lint-tidy

lint-style: .venv/has/scripts/requirements.txt $(PYTHON_PACKAGES)
	@$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/python scripts/layers.py
	$(BIN)/python scripts/type_names.py
	$(BIN)/python scripts/unused.py
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict $(shell find $(wildcard bench examples packaging python scripts) -name '*.py')

# It has folders of its own and needs no .venv, so that it can run beside any other target.
lint-tidy: packages-lint
	$(call configure,build-lint/native,-DLW_TESTS=ON)
	$(call configure,build-lint/aarch64,$(AARCH64) -DLW_KERNELS_ONLY=ON)
	@python3 scripts/tidy.py --program clang-tidy-14 --jobs $(JOBS) -p build-lint/native -p build-lint/aarch64 \
		$(filter %.c,$(C_FILES))

format: .venv/has/scripts/requirements.txt
	@$(BIN)/clang-format -i $(C_FILES)
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

clean:
	rm -rf build build-asan build-tsan build-aarch64 build-avx512 build-cuda build-gpu build-lint

$(PACKAGES): packages-%:
	@scripts/packages.sh $*

.venv/has/%: % | packages-test
	test -x $(BIN)/pip || python3 -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	@mkdir -p $(@D) && touch $@

$(WHEEL_TOOLS)/requirements.txt: packaging/wheel/requirements.txt | packages-wheel
	python3 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	cp $< $@

# Only their data is read, so they get no dependencies, and go where transformers cannot import them.
.venv/vocabularies: tests/reference/vocabularies.txt | .venv/has/tests/requirements.txt
	rm -rf $@
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --no-compile \
		--ignore-requires-python --target $@ -r $<

# These hide their namesakes in .venv from whatever has the folder on its PYTHONPATH.
.venv/oldest: tests/python/oldest.txt | .venv/has/tests/requirements.txt
	rm -rf $@
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --no-compile --target $@ -r $<
