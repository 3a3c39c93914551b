# An agent with hooks and conversations: `puppet start ID [PROMPT]` or `puppet resume ID`.
# Each line of input is a turn. It is noted in ~/heard.SESSION, and run if it starts with "run ".
id=$2
heard=$HOME/heard.$AO_SESSION_ID

# Goes on once the test has made this file in ~.
hold() { until [ -e "$HOME/$1" ]; do sleep 0.02; done; }

ask() {
    "$AO_SIGNAL" needs_input "$1"
    read -r answer || exit
    echo "answer: $answer" >>"$heard"
    "$AO_SIGNAL" working
}

turn() {
    printf '%s\n' "$1" | tee -a "$heard" >>"$HOME/transcript.$id"
    "$AO_SIGNAL" prompted "$1"
    # While ~/error exists, each turn fails with that.
    [ -e "$HOME/error" ] && "$AO_SIGNAL" failed "$(cat "$HOME/error")" && return
    case $1 in "run "*) eval "${1#run }" ;; esac
    "$AO_SIGNAL" idle
}

echo "$1 $id" >>"$HOME/launches"
[ -e "$HOME/offline" ] && echo "The network is down" && exit 1
[ "$1" = start ] && [ -e "$HOME/transcript.$id" ] && echo "Session $id is already in use" && exit 1
[ "$1" = resume ] && [ ! -e "$HOME/transcript.$id" ] && echo "No such conversation" && exit 1
"$AO_SIGNAL" ready "$id"
[ -n "$3" ] && turn "$3"
while IFS= read -r line; do turn "$line"; done
