# Installs system packages with whichever package manager there is. To be sourced.
# shellcheck shell=bash

have() { command -v "$1" >/dev/null; }

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

# Prints apt-get, dnf, pacman or brew, or nothing.
package_manager() {
  local manager
  for manager in apt-get dnf pacman brew; do
    if have "$manager"; then
      echo "$manager"
      return
    fi
  done
}

# Shows a command, then runs it as root.
as_root() {
  if [ "$(id -u)" != 0 ]; then
    have sudo || fail "There is no sudo here. Run this as root, then try again:" "  $*"
    set -- sudo "$@"
  fi
  echo "+ $*" >&2
  "$@"
}

# Only apt needs this as a step of its own. One unreachable source should not stop the install.
refresh_packages() {
  if [ "$(package_manager)" = apt-get ] && [ -z "${packages_refreshed:-}" ]; then
    as_root apt-get update -qq || echo "Some package lists could not be updated; going on." >&2
    packages_refreshed=yes
  fi
}

install_packages() {
  refresh_packages
  case "$(package_manager)" in
    apt-get) as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" ;;
    dnf) as_root dnf install -y "$@" ;;
    pacman) as_root pacman -S --needed --noconfirm "$@" ;;
    brew) brew install "$@" ;;
    *) fail "Found none of apt, dnf, pacman and brew. Install these yourself, then try again: $*" ;;
  esac
}
