#!/usr/bin/env bash
# The checks of the Python client. `install` makes their environments with micromamba, from conda-forge.
set -euo pipefail
cd "$(dirname "$0")"

cache="${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/countersign/python"
export PYTHONDONTWRITEBYTECODE=1 PYTHONNOUSERSITE=1 RUFF_NO_CACHE=true

# The frameworks cannot share an environment. Each has another Python, so that three versions are tried.
declare -A packages=(
  [checks]="python=3.10 mypy=1.20 pytest=9 ruff=0.16 pydantic=2 python-build flit-core"
  [langgraph]="python=3.12 mypy=1.20 pytest=9 langgraph=1.1"
  [openai_agents]="python=3.13 mypy=1.20 pytest=9 openai-agents=0.10"
)

install() {
  local name
  for name in "${!packages[@]}"; do
    [[ $(cat "$cache/$name/packages" 2>/dev/null) != "${packages[$name]}" ]] || continue
    if ! command -v micromamba >/dev/null; then
      echo "Install micromamba, so that this script can fetch Python and its tools."
      return 1
    fi
    rm -rf "${cache:?}/$name"
    # shellcheck disable=SC2086
    micromamba create --yes --quiet --prefix "$cache/$name" --override-channels --channel conda-forge ${packages[$name]}
    echo "${packages[$name]}" >"$cache/$name/packages"
  done
}

# Runs a module in an environment. A failure is remembered, and the later checks still run.
check() {
  echo "-- $*"
  MYPY_CACHE_DIR="$cache/$1/mypy" "$cache/$1/bin/python" -m "${@:2}" || status=1
}

check_client() {
  local status=0
  check checks ruff check
  check checks ruff format --check
  check checks mypy src examples/refund.py examples/block.py tests/typing_cases.py
  check checks pytest -q -p no:cacheprovider tests --ignore tests/frameworks
  return $status
}

check_frameworks() {
  local status=0 name
  for name in langgraph openai_agents; do
    check "$name" mypy "examples/with_$name.py"
    check "$name" pytest -q -p no:cacheprovider "tests/frameworks/test_$name.py"
  done
  return $status
}

install
[[ ${1:-} != install ]] || exit 0
(cd ../.. && node scripts/bootstrap.js)

log=$(mktemp)
trap 'rm "$log"' EXIT
failed=0
check_frameworks >"$log" 2>&1 &
check_client || failed=1
wait $! || failed=1
cat "$log"
exit $failed
