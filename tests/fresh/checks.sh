# shellcheck shell=bash
# For the scripts that run inside the new root.
set -euo pipefail

say() {
    printf '  -> %s\n' "$*" >&2
}

fail() {
    echo "error: $*" >&2
    exit 1
}

# usage: prints PATTERN COMMAND...
prints() {
    local output
    output=$("${@:2}" 2>&1) || fail "this failed: ${*:2}"$'\n'"$output"
    grep -qE -e "$1" <<<"$output" || fail "no '$1' from: ${*:2}"$'\n'"$output"
}

eventually() {
    local deadline=$((SECONDS + 180))
    until ("$@") >/dev/null 2>&1; do
        if ((SECONDS > deadline)); then
            "$@"
            return
        fi
        sleep 0.5
    done
}
