# Each of these reads mxt_value, which is in capitals, and leaves its plainest form there, or fails.

is_whole() {
    case $mxt_value in '' | *[!0-9]*) return 1 ;; esac
    # A leading zero would make it octal.
    while case $mxt_value in 0?*) true ;; *) false ;; esac do mxt_value=${mxt_value#0}; done
}

is_number() { # MOST
    is_whole && [ "$mxt_value" -le "$1" ] 2>/dev/null
}

is_size() { # LEAST MOST DEFAULT
    mxt_digits=${mxt_value%%[!0-9.]*}
    mxt_suffix=${mxt_value#"$mxt_digits"}
    mxt_suffix=${mxt_suffix# }
    case ${mxt_suffix%B} in
        '') mxt_unit=1 ;;
        K | KI) mxt_unit=$((1 << 10)) ;;
        M | MI) mxt_unit=$((1 << 20)) ;;
        G | GI) mxt_unit=$((1 << 30)) ;;
        T | TI) mxt_unit=$((1 << 40)) ;;
        *) return 1 ;;
    esac
    case $mxt_digits in *. | *.*.*) return 1 ;; esac
    mxt_value=${mxt_digits%.*} mxt_fraction=0
    while [ "$mxt_digits" != "$mxt_value" ] && [ "$mxt_digits" != "$mxt_value." ]; do
        mxt_fraction=$(((${mxt_digits#"${mxt_digits%?}"} * mxt_unit + mxt_fraction) / 10))
        mxt_digits=${mxt_digits%?}
    done
    is_number $(($2 / mxt_unit)) || return
    mxt_value=$((mxt_value * mxt_unit + mxt_fraction))
    [ "$mxt_value:$3" = 0:0 ] || { [ "$mxt_value" -ge "$1" ] && [ "$mxt_value" -le "$2" ]; }
}

is_listed() { # TEXT=MEANING...
    for mxt_pair; do
        [ "$mxt_value" != "${mxt_pair%=*}" ] || { mxt_value=${mxt_pair#*=} && return; }
    done
    return 1
}

is_signal() {
    is_whole || case $mxt_value in SIG[!0-9]*) mxt_value=${mxt_value#SIG} ;; esac
    is_listed @SIGNALS@
}

# ORIGIN VARIABLE VALUE EXPECTED CHECK...
set_option() {
    mxt_complaint="$1 must be $4, not '$3'" mxt_variable=$2 mxt_value=$3
    shift 4
    # Without `tr`, which a small image may lack, and whose answer depends on the locale.
    mxt_rest=$mxt_value mxt_value=
    while [ -n "$mxt_rest" ]; do
        mxt_letter=${mxt_rest%"${mxt_rest#?}"} mxt_rest=${mxt_rest#?}
        case $mxt_letter in @CAPITALS@ esac
        mxt_value=$mxt_value$mxt_letter
    done
    "$@" || fail 2 "$mxt_complaint"
    export "$mxt_variable=$mxt_value"
}

@SETTERS@

check_variables() {
@CHECKS@
    [ "${MIXEDTRACE_SAMPLE-}:${MIXEDTRACE_STACKS-}" != 1:hooks ] || fail 2 '@SAMPLE_WITH_HOOKS@'
}
