#!/bin/sh
# Stands in for sdb. The device is the folder $DEVICE: real commands run there, with its usr/bin first.
# Like the real one, `shell` ends lines with CRLF, drops the status, and hangs up on what it started.
# A program for another CPU lies in NAME.emulated, and NAME runs it. To a pull, NAME is that program.
cd "$DEVICE" || exit
[ "$1" != -s ] || { echo "$2" >state/serial; shift 2; }
if [ "$1" = push ] && rm state/ctrl_c_as_sdb_starts 2>/dev/null; then kill -s INT $$; fi
case $1 in
    devices) printf '* Server has started successfully *\nList of devices attached \n'; cat state/devices ;;
    capability) cat state/capability ;;
    root)
        if [ -e state/locked ]; then echo 'Permission denied'
        elif [ "$2" = on ]; then echo 0 >state/user
        else echo 5001 >state/user
        fi ;;
    push) cp "$2" "$3"; chmod 644 "$3" ;;
    pull)
        case $2 in *.mxt) [ ! -e state/broken ] || { echo 'error: closed'; exit 0; } ;; esac
        if [ -e "$2.emulated" ]; then cp "$2.emulated" "$3"; else cp "$2" "$3"; fi ;;
    shell)
        env -i DEVICE="$DEVICE" PATH="$DEVICE/usr/bin:/usr/bin:/bin" setsid -w \
            sh -c 'sh -c "$1"; trap "" HUP; kill -s HUP 0' sh "$2" 2>&1 | sed 's/$/\r/' ;;
    *) exit 1 ;;
esac
