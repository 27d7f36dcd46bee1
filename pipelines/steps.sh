# Shared by the scripts beside it. They end with the exit code of the step that failed.
#
#   ALTGRID           the program, where it is not on the PATH, as under cron
#   ALTGRID_ATTEMPTS  tries of a step that fails for a passing reason, exit code 75 (3)
#   ALTGRID_PAUSE     seconds between those tries (60)
# shellcheck shell=sh

usage() {
    echo "usage: $0 $1" >&2
    exit 2
}

log() {
    echo "$(date +%Y-%m-%dT%H:%M:%S) $*" >&2
}

# A shell acts on signals only between commands, so these run in the background.
interruptible() {
    "$@" &
    running=$!
    wait "$running"
}

stop() {
    kill "${running-}" 2>/dev/null || true
    wait
    exit "$1"
}
trap 'stop 130' INT
trap 'stop 143' TERM

step() {
    attempt=1
    while true; do
        log INFO "altgrid $*"
        interruptible "${ALTGRID:-altgrid}" "$@" && return
        code=$?
        if [ "$code" -ne 75 ] || [ "$attempt" -ge "${ALTGRID_ATTEMPTS:-3}" ]; then
            log ERROR "altgrid $1 ended with exit code $code"
            exit "$code"
        fi
        attempt=$((attempt + 1))
        log WARNING "Trying again in ${ALTGRID_PAUSE:-60} s"
        interruptible sleep "${ALTGRID_PAUSE:-60}"
    done
}
