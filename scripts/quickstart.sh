#!/usr/bin/env bash
# Installs into .venv, then trains, exports and evaluates a small model.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/install.sh" deepspeed,wandb,serve
"$root/.venv/bin/jeva" quickstart "$@"
printf '\nTo put jeva on your PATH first: source %q\n' "$root/.venv/bin/activate"
