# Sourced by the scripts beside it. They use the Python environment that is active.
set -euo pipefail
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT
export CCACHE_NOHASHDIR=1  # the same source in another folder is then a hit

quietly() { "$@" >"$WORK/log" 2>&1 || { cat "$WORK/log"; exit 1; }; }

# Installs those of these Debian packages that are missing.
needs() {
    dpkg -s "$@" >/dev/null 2>&1 || { quietly apt-get update; quietly apt-get install -y --no-install-recommends "$@"; }
}

# Copies the tree and goes there, so that unusual flags leave the checkout alone.
enter_copy() {
    rm -rf "$WORK/tree" && mkdir "$WORK/tree"
    (cd "$ROOT" && git ls-files -z --cached --others --exclude-standard | tar -c --null -T -) | tar -x -C "$WORK/tree"
    cd "$WORK/tree"
}

build_copy() {
    enter_copy
    quietly python setup.py build_ext --inplace
}

# For a cross-compiler: unpacks conda-forge's build of this Python for platform $1 into $2, and wheels with the tag $3
# into $4. The other arguments name the packages. Nothing of it is run.
foreign_python() {
    VERSION=$(python -c "import sysconfig; print(sysconfig.get_python_version())")
    quietly micromamba create -y -c conda-forge --platform "$1" -p "$2" "python=$VERSION"
    quietly pip install --no-compile --only-binary :all: --platform "$3" --target "$4" "${@:5}"
}
