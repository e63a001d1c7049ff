#!/bin/sh
# `dotnet` for another target. Where the caller has set up this machine's recorder, it gets its own instead.
for name in LD_PRELOAD CORECLR_PROFILER_PATH; do
    eval "value=\${$name-}"
    case $value in */libmixedtrace.so) export "$name=@RECORDER@" ;; esac
done
preload=${LD_PRELOAD-}
unset LD_PRELOAD
export "@PRELOAD@=$preload"
exec @COMMAND@ "$@"
