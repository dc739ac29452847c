#!/usr/bin/env bash
# Installs into .venv, then trains, exports and evaluates a small model.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/install.sh" deepspeed,wandb,serve
exec "$root/.venv/bin/jeva" quickstart "$@"
