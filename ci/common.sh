# shellcheck shell=bash
# Sourced by the scripts in this folder: where the repository and the installed tools are.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
# Links are resolved, because cargo rebuilds the libtorch bindings whenever this path is spelled differently.
tools=$(realpath -m "${OPDIFF_TOOLS:-$root/.tools}")

step() { printf '\n== %s\n' "$*" >&2; }

fail() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 2
}
