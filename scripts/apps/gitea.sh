#!/usr/bin/env bash
# Gitea from conda-forge, with open registration. Its database is app.sqlite in the data folder.
set -euo pipefail

version=1.25.5
release=gitea-$version
# shellcheck source=scripts/apps/app.sh
. "$(dirname "$0")/app.sh"

fetch() {
  have micromamba || fail "Gitea is installed from conda-forge with \`micromamba\`, which is not on the PATH." \
    "See https://mamba.readthedocs.io for how to install it, then try again."
  micromamba create --yes --quiet --prefix "$app" --channel conda-forge "gitea=$version"
}

serve() {
  # Whatever could make it call another host is turned off.
  cat >gitea.ini <<INI
RUN_USER = $(id -un)
WORK_PATH = $data
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true

[database]
DB_TYPE = sqlite3
PATH = $data/app.sqlite
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000

[server]
ROOT_URL = http://127.0.0.1:$port/
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $port
OFFLINE_MODE = true
DISABLE_SSH = true

[security]
INSTALL_LOCK = true
DISABLE_WEBHOOKS = true

[openid]
ENABLE_OPENID_SIGNIN = false

[repository]
DISABLE_MIGRATIONS = true

[cron.update_checker]
ENABLED = false

[log]
LEVEL = Warn
INI
  # Gitea writes git's settings under HOME, and brings its own git.
  HOME=$data PATH=$app/bin:$PATH exec gitea web --work-path "$data" --config "$data/gitea.ini"
}

main "$@"
