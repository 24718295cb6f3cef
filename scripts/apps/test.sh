#!/usr/bin/env bash
# Runs each real app's workflow many times against a fresh server, and judges each run by the app's database.
# Then compares our roles and names with Chromium's on the app's pages.
#
#   scripts/apps/test.sh [gitea] [mediawiki]
#
# RUNS is the number of runs for each app (20). RUTTER is the command to test (the release build).
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=scripts/packages.sh
. "$root/scripts/packages.sh"

runs=${RUNS:-20}
rutter=${RUTTER:-${CARGO_TARGET_DIR:-$root/target}/release/rutter}
[ $# -gt 0 ] || set -- gitea mediawiki
have "$rutter" || fail "There is no $rutter. Build it with \`cargo build --release\`."
have node || install_packages nodejs
for tool in curl perl sqlite3; do
  have "$tool" || install_packages "$tool"
done

work=$(mktemp -d)
export RUTTER_HOME=$work/home
export RUTTER_INPUT_PASSWORD='tide & "time" 42'

# Each app has three functions, which take the run's number. `run_APP` starts the run. `stored_APP` prints what
# the app holds of it, and `wanted_APP` is what that must be. A duplicate would add a line.

run_gitea() {
  run_workflow gitea -i "owner=owner$1" -i "guest=guest$1" -i repository=charts \
    -i "title=Buoy $1 is off station" -i "report=It lies east of its mark." -i "reply=Confirmed, zoë & I saw it." \
    --approve create_repository --approve open_issue --approve reply
}

stored_gitea() {
  query "SELECT r.name, opener.name, i.name, i.content, replier.name, c.content
    FROM repository r
    LEFT JOIN issue i ON i.repo_id = r.id LEFT JOIN user opener ON opener.id = i.poster_id
    LEFT JOIN comment c ON c.issue_id = i.id LEFT JOIN user replier ON replier.id = c.poster_id
    WHERE r.owner_name = 'owner$1'"
}

wanted_gitea() {
  echo "charts|owner$1|Buoy $1 is off station|It lies east of its mark.|guest$1|Confirmed, zoë & I saw it."
}

run_mediawiki() {
  run_workflow mediawiki -i "user=Pilot$1" -i "title=Anchorage $1" \
    -i "text=Sheltered from the west." -i "addition=Good holding & no swell at Île Verte." --approve edit
}

stored_mediawiki() {
  query "SELECT actor_name, replace(old_text, char(10), '/')
    FROM page JOIN revision ON rev_page = page_id JOIN actor ON actor_id = rev_actor
    JOIN slots ON slot_revision_id = rev_id JOIN content ON content_id = slot_content_id
    JOIN text ON old_id = CAST(substr(content_address, 4) AS INTEGER)
    WHERE CAST(page_title AS TEXT) = 'Anchorage_$1' ORDER BY rev_id"
}

wanted_mediawiki() {
  echo "Pilot$1|Sheltered from the west."
  echo "Pilot$1|Sheltered from the west.//Good holding & no swell at Île Verte."
}

names_gitea() {
  compare_names /user/login owner1 / /repo/create /explore/repos /user/settings /owner1 \
    /owner1/charts{,/issues,/issues/new,/issues/1,/settings}
}

names_mediawiki() {
  compare_names /index.php?title=Special:UserLogin Pilot1 \
    /index.php?title={Main_Page,Anchorage_1{,'&action='{edit,history}},Special:{CreateAccount,Preferences,RecentChanges,Search,SpecialPages}}
}

compare_names() { node "$root/scripts/apps/names.mjs" "$site" "$@"; }

run_workflow() { "$rutter" run "$root/workflows/$1.ron" -i "site=$site" --json "${@:2}" </dev/null; }

query() { sqlite3 -init /dev/null -readonly -list -noheader -cmd '.timeout 10000' "$work/$app/app.sqlite" "$1"; }

start_server() {
  local port
  "$root/scripts/apps/$app.sh" install
  port=$(perl -MIO::Socket::INET -e 'print IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1")->sockport')
  site=http://127.0.0.1:$port
  "$root/scripts/apps/$app.sh" serve "$port" "$work/$app" >"$work/$app.log" 2>&1 &
  server=$!
  local deadline=$((SECONDS + 120))
  until curl --silent --noproxy '*' --max-time 20 --fail --output /dev/null "$site"; do
    kill -0 "$server" 2>/dev/null && [ "$SECONDS" -lt "$deadline" ] ||
      fail "$app did not start:" "$(tail "$work/$app.log")"
    sleep 0.2
  done
}

stop_server() {
  [ -z "${server:-}" ] || { kill "$server" && wait "$server"; } 2>/dev/null || true
  server=
}
trap stop_server EXIT

passed=0
failed=0
for app in "$@"; do
  declare -F "run_$app" >/dev/null || fail "There is no app \"$app\". There are gitea and mediawiki."
  start_server
  for ((n = 1; n <= runs; n++)); do
    status=0
    result=$("run_$app" "$n" 2>"$work/$app-$n.log") || status=$?
    stored=$("stored_$app" "$n")
    wanted=$("wanted_$app" "$n")
    if [ "$status" = 0 ] && [ "$stored" = "$wanted" ]; then
      passed=$((passed + 1))
      echo "ok      $app $n"
    else
      failed=$((failed + 1))
      printf '%s\n' "FAILED  $app $n: exit $status" "${result:-$(tail "$work/$app-$n.log")}" \
        "stored: $stored" "wanted: $wanted"
    fi
  done
  "names_$app" || names_differ=yes
  stop_server
done

echo "$passed passed, $failed failed"
[ "$failed" = 0 ] && [ -z "${names_differ:-}" ] || fail "The logs, journals and databases are in $work"
rm -rf "$work"
