# Sourced by the scripts beside it. They use the Python environment that is active.
set -euo pipefail
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT
export CCACHE_NOHASHDIR=1  # the same source in another folder is then a hit

# Builds a copy of the tree in place and goes there, so that unusual flags leave the checkout alone.
build_copy() {
    mkdir "$WORK/tree"
    (cd "$ROOT" && git ls-files -z --cached --others --exclude-standard | tar -c --null -T -) | tar -x -C "$WORK/tree"
    cd "$WORK/tree"
    "${@:-python}" setup.py --quiet build_ext --inplace >"$WORK/build.log" 2>&1 || { cat "$WORK/build.log"; exit 1; }
}
