#!/usr/bin/env bash
# Installs what building and running rutter needs and this system lacks: a C compiler, Chromium and Graphviz.
# With --tests, also the screen and the mouse that the recorder is tested with on Linux.
set -euo pipefail
# shellcheck source=scripts/packages.sh
. "$(dirname "$0")/packages.sh"

have cargo || fail "rutter is built with Rust, and \`cargo\` is not on the PATH." \
  "Install Rust from https://rustup.rs, open a new terminal, and try again."

have_browser() {
  local browser
  for browser in "${RUTTER_BROWSER:-}" {chromium,chrome}-headless-shell chromium chromium-browser \
    google-chrome{,-stable} "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome" \
    /Applications/Chromium.app/Contents/MacOS/Chromium; do
    if have "$browser"; then return; fi
  done
  return 1
}

missing=()
have cc || missing+=(gcc)
have_browser || missing+=(chromium)
have dot || missing+=(graphviz)
if [ "${1:-}" = --tests ] && [ "$(uname)" = Linux ]; then
  have Xvfb || missing+=(xvfb)
  have xdotool || missing+=(xdotool)
fi
[ "${#missing[@]}" -gt 0 ] || exit 0

echo "Missing: ${missing[*]}. Installing with the system's package manager." >&2
refresh_packages
packages=()
for tool in "${missing[@]}"; do
  case "$(package_manager) $tool" in
    "apt-get gcc") packages+=(gcc libc6-dev) ;;
    "apt-get chromium")
      packages+=(chromium fonts-liberation)
      # It starts sooner and in less memory, but only Debian has it. The full browser serves --headed.
      if apt-cache show chromium-headless-shell >/dev/null 2>&1; then packages+=(chromium-headless-shell); fi
      ;;
    "dnf xvfb") packages+=(xorg-x11-server-Xvfb) ;;
    "pacman xvfb") packages+=(xorg-server-xvfb) ;;
    "brew chromium") packages+=(google-chrome) ;;
    *) packages+=("$tool") ;;
  esac
done
install_packages "${packages[@]}"
