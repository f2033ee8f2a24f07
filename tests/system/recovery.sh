# shellcheck shell=sh
# Two nodes go through a crash, a hang, the loss of either node and SIGTERM. $1 is the node to lose.
node() {
    exec "$MOONWARP" launch --nnodes 1:2 --rdzv-backend c10d --rdzv-endpoint localhost --max-restarts 2 \
        --rdzv-conf last_call_timeout=60 --stall-timeout 4s --grace 3s --timeout 5m "$TRAIN" >"$1.log" 2>&1
}
until_shown() {
    for _ in $(seq 1200); do
        grep -qs "$2" "$1.log" && return
        sleep 0.1
    done
    cat 0.log 1.log
    exit 1
}
touch crash hang
node 0 &
first=$!
sleep 0.5
node 1 &
second=$!
trap 'kill $first $second 2>/dev/null || true' EXIT
until_shown 1 'attempt 2 of 2 from [1-9]'
if [ "$1" = 0 ]; then lost=$first kept=$second; else lost=$second kept=$first; fi
kill -9 "$lost"
until_shown $((1 - $1)) 'attempt 3 of 1 from [1-9]'
kill "$kept"
wait "$kept" || echo "exit $?"
cat $((1 - $1)).log
