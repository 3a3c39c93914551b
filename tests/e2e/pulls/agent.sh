# An agent that reports its status. Its prompt, and each line of its input, is noted in
# ~/heard.SESSION, and a line that starts with "run " is run.
hear() { printf '%s\n' "$1" >>"$HOME/heard.$AO_SESSION_ID"; }

# Goes on once the test has made this file in ~.
hold() { until [ -e "$HOME/$1" ]; do sleep 0.05; done; }

"$AO_SIGNAL" ready
[ -n "$1" ] && hear "$1" && "$AO_SIGNAL" idle
while IFS= read -r line; do
    hear "$line"
    case $line in "run "*) eval "${line#run }" ;; esac
    "$AO_SIGNAL" idle
done
