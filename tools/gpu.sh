#!/usr/bin/env bash
# Checks the CUDA back end on a GPU machine, offline, with the torch that is installed there:
#
#   tools/gpu.sh [build] [test] [sanitize] [benchmark]
#
# It needs setuptools, ninja, numpy, rich, pytest and expecttest. Wheels in ./wheels are used.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
export PYTHONPATH=$PWD:$PWD/build/wheels${PYTHONPATH:+:$PYTHONPATH} PATH=$PWD/build/wheels/bin:$PATH
kernel_tests=(-m pytest -q --device cuda)

build() {
  if compgen -G 'wheels/*.whl' >/dev/null; then
    "$python" -m pip install --quiet --no-index --no-deps --upgrade --target build/wheels wheels/*.whl
  fi
  FORCE_CUDA=1 "$python" setup.py --quiet egg_info build_ext --inplace
  "$python" -m myops info
}

test() {
  # torch's own overrides would keep some calls from us.
  TORCH_DISABLE_NATIVE_JIT=1 "$python" "${kernel_tests[@]}" -m kernels --thin 2
  "$python" "${kernel_tests[@]}" tests/cuda/test_cuda_build.py
}

sanitize() {
  # The caching allocator would hide an overrun inside its blocks.
  for tool in memcheck racecheck; do
    TORCH_DISABLE_NATIVE_JIT=1 PYTORCH_NO_CUDA_MEMORY_CACHING=1 \
      compute-sanitizer --tool "$tool" --error-exitcode 1 \
      --kernel-name kns=myops "$python" "${kernel_tests[@]}" -m kernels --thin 16 \
      tests/gemm/test_{products,sspaddmm}.py tests/pointwise/test_{pointwise,fill,normal,activations}.py \
      tests/operators/test_cat.py tests/rows/test_rows.py
  done
}

benchmark() {
  "$python" -m benchmarks cuda --threads 1
}

for step in ${*:-build test sanitize benchmark}; do
  case $step in
    build | test | sanitize | benchmark) "$step" ;;
    *) echo "unknown step $step; choose from build, test, sanitize, benchmark" >&2 && exit 2 ;;
  esac
done
