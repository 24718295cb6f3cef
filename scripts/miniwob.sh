#!/usr/bin/env bash
# Plays MiniWoB++ tasks with the workflows in tests/miniwob. An episode passes if the page's own reward is 1.
#
#   scripts/miniwob.sh [TASK]...
#
# SEEDS lists the seeds for each task (1 to 10). RUTTER is the command to test (the release build).
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=scripts/packages.sh
. "$root/scripts/packages.sh"

rutter=$(realpath -m "${RUTTER:-${CARGO_TARGET_DIR:-$root/target}/release/rutter}")
have "$rutter" || fail "There is no $rutter. Build it with \`cargo build --release\`."
python3 -m pip --version >/dev/null || fail "MiniWoB++ comes from PyPI, so this needs Python 3 with pip."
package=${XDG_CACHE_HOME:-$HOME/.cache}/rutter/miniwob-1.1.0
if [ ! -d "$package" ]; then
  echo "Installing MiniWoB++ into $package." >&2
  python3 -m pip install --quiet --no-deps --target "$package" miniwob==1.1.0
fi

work=$(mktemp -d)
cd "$work"
export RUTTER_HOME=$work/.rutter
cp -r "$root/tests/miniwob" tasks
# shellcheck disable=SC2046
[ $# -gt 0 ] || set -- $(basename -s .ron tasks/*.ron)

exec 3< <(exec python3 -u -m http.server --bind 127.0.0.1 --directory "$package/miniwob/html" 0 2>/dev/null)
server=$!
trap 'kill "$server"' EXIT
read -r _ _ _ _ _ port _ <&3

passed=0
played=0
for task in "$@"; do
  sed "s/TASK/$task/" tasks/parts/episodes.ron >"tasks/parts/$task.ron"
  before=$passed
  # shellcheck disable=SC2206
  left=(${SEEDS:-$(seq 10)})
  # One run plays all seeds. If it fails, its episode is lost, and another run takes up the rest.
  while [ ${#left[@]} -gt 0 ]; do
    result=$("$rutter" run "tasks/parts/$task.ron" -i "site=http://127.0.0.1:$port" \
      -i "seeds=[$(IFS=,; echo "${left[*]}")]" --json 2>"$task.log" </dev/null) || true
    for seed in "${left[@]}"; do
      left=("${left[@]:1}")
      played=$((played + 1))
      if ! reward=$(cat "rewards/$task-$seed" 2>/dev/null); then
        echo "FAILED  $task, seed $seed: ${result:-$(cat "$task.log")}"
        break
      elif [ "$reward" = 1 ]; then
        passed=$((passed + 1))
      else
        echo "FAILED  $task, seed $seed: the reward was $reward"
      fi
    done
  done
  echo "$((passed - before)) passed: $task"
done

echo "$passed of $played episodes passed, in $# tasks"
[ $((passed * 100)) -ge $((played * 99)) ] || fail "That is under 99%. The logs and journals are in $work"
rm -rf "$work"
