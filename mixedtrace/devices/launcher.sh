#!/bin/sh
# Runs a command with the recorder that lies beside this script. It needs only a POSIX shell.

fail() {
    printf 'mixedtrace-run: %s\n' "$2" >&2
    exit "$1"
}

usage() {
    cat <<'END'
usage: mixedtrace-run [-o FILE] [options] [--] COMMAND...

Records COMMAND, and exits as it does. Copy the trace to a machine with mixedtrace to read it.

  -o FILE                   the trace (default: mixedtrace.mxt); if it exists, a numbered sibling is used
@HELP@
END
}

@FUNCTIONS@
set_output() {
    [ -n "$2" ] || fail 2 "$1 needs a value"
    mxt_output=$2
}

# Prefixed names, because a variable that is already exported would reach the command changed.
mxt_output=${MIXEDTRACE_OUTPUT:-mixedtrace.mxt}
while [ $# -gt 0 ]; do
    mxt_setter=
    case ${1%%=*} in
        -h | --help) usage; exit ;;
        --) shift; break ;;
        -o | --output) mxt_setter=set_output ;;
@OPTIONS@
        -*) fail 2 "there is no option $1; see --help" ;;
        *) break ;;
    esac
    mxt_flag=${1%%=*}
    if [ -n "$mxt_setter" ]; then
        case $1 in
            *=*) "$mxt_setter" "$mxt_flag" "${1#*=}" ;;
            *) [ $# -gt 1 ] || fail 2 "$1 needs a value"; shift; "$mxt_setter" "$mxt_flag" "$1" ;;
        esac
        [ "$mxt_flag" != --sample-interval ] || export MIXEDTRACE_SAMPLE="${MIXEDTRACE_SAMPLE:-1}"
    elif [ "$mxt_flag" != "$1" ]; then
        fail 2 "$mxt_flag takes no value"
    fi
    shift
done
check_variables
[ $# -gt 0 ] || fail 2 "no command to run; see --help"
mxt_program=$(command -v -- "$1") || fail 127 "$1 was not found"

mxt_folder=$(readlink -f -- "$0" 2>/dev/null) || mxt_folder=$0
mxt_folder=$(CDPATH='' cd -- "$(dirname -- "$mxt_folder")" && pwd)
mxt_library=$mxt_folder/@LIBRARY@
[ -r "$mxt_library" ] || fail 1 "$mxt_library is missing"

case $mxt_output in /*) ;; *) mxt_output=$PWD/$mxt_output ;; esac
[ -d "${mxt_output%/*}/" ] && [ -w "${mxt_output%/*}/" ] ||
    fail 1 "cannot write $mxt_output: its folder is missing or not writable"
is_another_profiler() { # ENABLE_PROFILING PROFILER
    case ${1:-0}:$2 in 0:* | *: | *:"@PROFILER@") return 1 ;; esac
}
# .NET 11 prefers the variables that start with DOTNET_.
if is_another_profiler "${CORECLR_ENABLE_PROFILING-}" "${CORECLR_PROFILER-}" || is_another_profiler \
    "${DOTNET_ENABLE_PROFILING:-${CORECLR_ENABLE_PROFILING-}}" "${DOTNET_PROFILER:-${CORECLR_PROFILER-}}"; then
    # It keeps its place, and its hooks.
    unset @RIVALS_OF_CORECLR_ENABLE_NOTIFICATION_PROFILERS@
    export CORECLR_ENABLE_NOTIFICATION_PROFILERS=1 MIXEDTRACE_STACKS=unwind
    for mxt_name in CORECLR_NOTIFICATION_PROFILERS @RIVALS_OF_CORECLR_NOTIFICATION_PROFILERS@; do
        eval "mxt_others=\${$mxt_name-}"
        [ -n "$mxt_others" ] || [ "$mxt_name" = CORECLR_NOTIFICATION_PROFILERS ] || continue
        export "$mxt_name=${mxt_others:+${mxt_others%;};}$mxt_library=@PROFILER@;"
    done
else
    unset @RIVALS_OF_CORECLR_ENABLE_PROFILING@ @RIVALS_OF_CORECLR_PROFILER@ @RIVALS_OF_CORECLR_PROFILER_PATH@
    export CORECLR_ENABLE_PROFILING=1 CORECLR_PROFILER="@PROFILER@" CORECLR_PROFILER_PATH="$mxt_library"
fi

case $mxt_folder in
    *[:\;]*) fail 1 "$mxt_library cannot be preloaded; move it to a path without ':' or ';'" ;;
    *' '*) # The loader splits LD_PRELOAD at spaces, but not its search path.
        export LD_LIBRARY_PATH="$mxt_folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        mxt_library=@LIBRARY@
        ;;
esac

# A script leaves the path to the .NET application that it starts. Any other command is recorded itself.
unset MIXEDTRACE_COMMAND_PID
case ${1##*/}:$(dd if="$mxt_program" bs=4 count=1 2>/dev/null | tr -cd ELF) in
    sh:* | ash:* | bash:* | dash:*) ;;
    *:ELF) export MIXEDTRACE_COMMAND_PID=$$ ;;
esac

# Such a command replaces what is at the path, so that must be an empty file which no other launcher has.
is_ours() {
    [ ! -e "$1" ] && [ ! -L "$1" ] || return
    [ -z "${MIXEDTRACE_COMMAND_PID-}" ] || (set -C && : >"$1") 2>/dev/null && return
    [ -e "$1" ] || fail 1 "cannot create $1"
    return 1
}
mxt_stem=${mxt_output%.mxt} mxt_number=0 mxt_trace=$mxt_output
until is_ours "$mxt_trace"; do
    mxt_number=$((mxt_number + 1))
    mxt_trace=$mxt_stem.$mxt_number${mxt_output#"$mxt_stem"}
done
unset mxt_output
export MIXEDTRACE_OUTPUT="$mxt_trace" MIXEDTRACE_PROCESSES=dotnet
printf 'mixedtrace-run: recording to %s\n' "$MIXEDTRACE_OUTPUT" >&2
export LD_PRELOAD="$mxt_library${LD_PRELOAD:+:$LD_PRELOAD}"
exec "$@"
