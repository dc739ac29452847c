#!/usr/bin/env bash
# Installs this checkout into .venv with the extras given, unless that is already done.
set -euo pipefail
cd "$(dirname "$0")/.."
extras=$1
stamp=".venv/.installed-$extras"
cmp -s pyproject.toml "$stamp" && exit

python=${PYTHON:-python3}
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
  { echo "jeva needs Python 3.11 or later. Name one with PYTHON=..." >&2; exit 2; }
[ -x .venv/bin/pip ] || "$python" -m venv .venv
pip=(.venv/bin/python -m pip install --quiet --no-compile)  # most modules are never imported

if ! .venv/bin/python -m pip show --quiet torch 2>/dev/null && ! nvidia-smi >/dev/null 2>&1; then
  # No GPU: take a CPU build where pip can find one, and save gigabytes of CUDA libraries.
  echo "Installing torch for the CPU..." >&2
  "${pip[@]}" torch==2.13.0+cpu 2>/dev/null ||
    "${pip[@]}" --retries 0 --timeout 15 --index-url https://download.pytorch.org/whl/cpu torch==2.13.0 2>/dev/null ||
    "${pip[@]}" torch==2.13.0
fi
echo "Installing jeva[$extras]..." >&2
# pip uses one core. Meanwhile another compiles the parts of torch that every run imports.
PYTHONDONTWRITEBYTECODE= .venv/bin/python -c 'import torch._dynamo, torch.distributed.tensor' 2>/dev/null &
"${pip[@]}" --editable ".[$extras]"
# It pins an older openai than jeva needs. The parts that the tests use never call that library.
[ "$extras" != dev ] || "${pip[@]}" --no-deps semantic-router==1.1.1
wait
cp pyproject.toml "$stamp"
