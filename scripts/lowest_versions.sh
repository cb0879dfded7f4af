#!/usr/bin/env bash
# Test the main routes with the lowest version of each dependency that pyproject.toml allows.
# Usage: scripts/lowest_versions.sh FOLDER [PYTEST ARGUMENTS]. The environment is made in FOLDER, with Python 3.11.
set -euo pipefail
environment=$(realpath -m "${1:?Give a folder for the environment.}")
shift
cd "$(dirname "$0")/.."

[ -x "$environment/bin/uv" ] || { python3.11 -m venv "$environment" && "$environment/bin/pip" install -q uv; }
export VIRTUAL_ENV=$environment PATH=$environment/bin:$PATH
# Pinned first, because an install would keep the newer versions that an earlier run has left.
uv pip compile -q --resolution lowest-direct --extra shap pyproject.toml | uv pip install -q -r - -e . \
  hatchling hypothesis playwright pytest pytest-timeout

[ $# -gt 0 ] || set -- \
  tests/test_{week,tables}.py tests/loop/test_{loop,campaign_file}.py tests/store tests/vasp \
  tests/parse/test_real_runs.py tests/importing/test_{files,tables}.py tests/hpc/test_{by_hand,launchpad,queue}.py \
  tests/{ceria,structures}/test_campaign.py tests/surfaces/test_real_slabs.py tests/engines/test_contract.py \
  tests/report/test_{export,figures}.py tests/lab/test_loop.py tests/equation/test_commands.py
pytest -W ignore::DeprecationWarning "$@"
