#!/usr/bin/env bash
# Installs into .venv, then runs the tests. Arguments go to pytest.
set -euo pipefail
[ -z "${JEVA_DATA_DIR:-}" ] || JEVA_DATA_DIR=$(cd "$JEVA_DATA_DIR" && pwd)
cd "$(dirname "$0")/.."
scripts/install.sh dev
unset PYTHONDONTWRITEBYTECODE  # the install compiles nothing, and many tests start Python anew
exec .venv/bin/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder "$@"
