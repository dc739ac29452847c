#!/usr/bin/env bash
# Tests the GPU code on a CPU: the real kernels under Triton's interpreter, and a fake second device.
# The kernels go in a folder of their own, because torch and DeepSpeed would take Triton to mean a GPU.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh dev
[ -d .venv/kernels ] || .venv/bin/python -m pip install --quiet --no-deps --target .venv/kernels \
  $(grep -E '^(fla-core|triton|einops)==' requirements-cuda.txt)
PYTHONPATH=.venv/kernels TRITON_INTERPRET=1 exec .venv/bin/pytest tests/gpu "$@"
