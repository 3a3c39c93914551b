# Usage: "$AO_SIGNAL" KIND [TEXT | -]
# Leaves one file for the supervisor, which need not be running. It prints nothing and never fails,
# because agents act on a hook's output and status.
exec >/dev/null 2>&1
PATH=/usr/bin:/bin:$PATH
umask 077

# The emitter is the nearest ancestor that is neither a subshell nor an `sh -c` around the hook.
# An agent that runs inside the agent is another process, which is how its signals are told apart.
emitter=$PPID
for _ in 1 2 3 4 5 6 7 8; do
    if read -r stat <"/proc/$emitter/stat"; then
        name=${stat#*\(}
        name=${name%\)*}
        read -r _ parent _ _ _ _ flags _ <<END
${stat##*\) }
END
        forked=$((flags & 64))
        case $name in
        sh | bash | dash | zsh | ash | ksh | fish) words=$(head -c 200 "/proc/$emitter/cmdline" | tr '\0' ' ') ;;
        *) words= ;;
        esac
    else
        read -r parent words <<END
$(ps -o ppid= -o args= -p "$emitter")
END
        forked=0
        case ${words%% *} in *sh) ;; *) words= ;; esac
    fi
    case "$forked $words" in
    64* | "0 "*"sh -c "* | "0 "*"sh -lc "*) emitter=$parent ;;
    *) break ;;
    esac
done

case $1 in *[!a-z_]* | "") exit 0 ;; esac
draft=$spool/.$launch.$$
if [ "$2" = - ]; then cat; else printf %s "$2"; fi >"$draft" && mv -f "$draft" "$spool/$launch.$emitter.$1.$$"
exit 0
