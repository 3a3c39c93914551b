# An agent that plays the part $PART, with the task $1.
say() { printf '%b\033[m\n' "$@"; }
step() { say "\033[32m●\033[m \033[1m$1\033[m $2" "  \033[2m└ $3" ''; }

"$AO_SIGNAL" ready
"$AO_SIGNAL" working
say "\033[2m>\033[m $1" ''
step Read 'the tests' '214 lines'
seq "${#1}" >"$AO_SESSION_ID"
git add . && git commit -qm "$1"
case $PART in
works) ;;
asks)
    step Run 'cargo test rate_limit' '9 passed; 0 failed'
    say '\033[1;33mRun make migrate?\033[m It adds the table api_quotas.' '\033[36m❯ 1. Yes' '  2. No'
    "$AO_SIGNAL" needs_input 'Run make migrate?'
    ;;
crashes) read -r _ && exit 1 ;;
*) "$AO_SIGNAL" idle ;;
esac
# It makes nothing of the news that its checks have failed.
while read -r _; do "$AO_SIGNAL" idle; done
