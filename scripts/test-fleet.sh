#!/usr/bin/env bash
# Runs the fleet's tests, on a real Temporal server. Its arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/packages.sh
. scripts/packages.sh

if ! have temporal; then
  prefix=${XDG_CACHE_HOME:-$HOME/.cache}/rutter/temporal
  if [ ! -x "$prefix/bin/temporal" ]; then
    have micromamba || fail "The fleet's tests need Temporal's command, \`temporal\`, which is not on the PATH." \
      "Install it, or install \`micromamba\` so that this can fetch it from conda-forge. Then try again."
    echo "Installing Temporal's command from conda-forge into $prefix." >&2
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge temporalio-cli
  fi
  PATH=$prefix/bin:$PATH
fi

cargo test --features fleet "$@" fleet:: -- --nocapture
