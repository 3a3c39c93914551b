# Usage: "$AO_SIGNAL" KIND [TEXT | -]
# Leaves one file for the supervisor, which need not be running. It prints nothing and never fails,
# because agents act on a hook's output and status.
# Words are split on purpose, and `spool` and `launch` are set above this text.
# shellcheck disable=SC2015,SC2046,SC2086,SC2116,SC2154
exec >/dev/null 2>&1
PATH=/usr/bin:/bin:$PATH
umask 077
case $1 in ready | prompted | working | needs_input | idle | failed) ;; *) exit 0 ;; esac

# Sets parent, born, forked and words (a shell's arguments) for the process $1, if there is one.
inspect() {
    if [ -d /proc/self ]; then
        read -r stat <"/proc/$1/stat" || return
        set -- "$1" ${stat##*\) }
        parent=$3 born=${21} forked=$(($8 & 64)) words=
        case $stat in *"sh) "*) words=$(head -c 200 "/proc/$1/cmdline" | tr '\0' ' ') ;; esac
    else
        born=$(ps -o lstart= -p "$1") || return
        set -f -- $(ps -o ppid= -o args= -p "$1")
        parent=$1 born=$(echo $born) forked=0 words="$2 $3 "
    fi
}

# The emitter is the nearest ancestor that is neither a subshell nor an `sh -c` around the hook.
emitter=$PPID
while inspect "$emitter"; do
    case "$forked $words" in
    64* | "0 "*"sh -c "* | "0 "*"sh -lc "*) emitter=$parent ;;
    *) break ;;
    esac
done

# The first emitter speaks for the launch for as long as it lives. Any other is an agent that runs
# inside the agent. This is settled here because by the time the signal is read, both may be gone.
this="$emitter $born"
read -r first first_born <"$0.emitter"
if [ "$first $first_born" != "$this" ]; then
    if [ -n "$first" ] && inspect "$first" && [ "$born" = "$first_born" ]; then
        # A hook's input is read to its end, so that the agent meets no closed pipe.
        [ "$2" = - ] && cat
        exit 0
    fi
    echo "$this" >"$0.emitter"
fi

# Unread signals take up a limited space. Only the first 4 may be large, and past 500 each one
# replaces the last of its kind.
count() { unread=$#; }
set +f
count "$spool/$launch".*
largest=4194304 name=$launch.$1.$$
[ "$unread" -ge 4 ] && largest=65536
[ "$unread" -ge 500 ] && name=$launch.$1.0

draft=$spool/.$launch.$$
case $2 in
-) head -c $largest >"$draft" && cat ;;
"") : >"$draft" ;;
*) printf %s "$2" | head -c $largest >"$draft" ;;
esac && mv -f "$draft" "$spool/$name" || rm -f "$draft"
exit 0
