# shellcheck shell=bash
# Sourced by the scripts that need root: moves to the top folder, and sets up for PURPOSE.

prepare() {
    cd "$(dirname "$0")/.." || exit
    [ "$(id -u)" = 0 ] || exec sudo "scripts/$(basename "$0")" "${@:2}"
    scripts/setup "$1"
}

# What is built stays the user's, so that a plain make works afterwards.
as_user() {
    if [ -n "${SUDO_USER:-}" ]; then
        runuser -u "$SUDO_USER" -- "$@"
    else
        "$@"
    fi
}
