#!/usr/bin/env bash
# Set up, then `ske run` with the same arguments.
set -euo pipefail
source "$(dirname "$0")/scripts/setup.sh"
exec "$venv/bin/ske" run "$@"
