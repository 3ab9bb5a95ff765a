#!/usr/bin/env bash
# Set up, then lint, check types and test. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/scripts/setup.sh"
cd "$root"
"$venv/bin/ruff" check .
"$venv/bin/ruff" format --check .
exec 3< <(nice "$venv/bin/mypy")  # runs beside the tests, in the CPU time that they leave idle
mypy_pid=$! status=0
# Idle OpenMP threads must not spin, since the two test processes may share the cores.
OMP_WAIT_POLICY=PASSIVE "$venv/bin/pytest" --numprocesses 2 --dist loadfile "$@" || status=$?
cat <&3
wait "$mypy_pid" || status=$?
exit "$status"
