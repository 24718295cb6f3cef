# The command line that each app's script has. To be sourced by a script that defines:
#
#   release      the name of its folder in the cache; a new name makes it install again
#   fetch        puts the app into $app, which does not exist yet
#   serve        becomes the server, on 127.0.0.1:$port, with its data in $data (the working directory)
#
# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source=scripts/packages.sh
. "$(dirname "${BASH_SOURCE[0]}")/../packages.sh"

cache=${XDG_CACHE_HOME:-$HOME/.cache}/rutter
app=$cache/$release

# The marker is written last, so an install that was interrupted starts over.
install_once() {
  [ ! -e "$app.complete" ] || return 0
  echo "Installing $release into $cache." >&2
  mkdir -p "$cache"
  rm -rf "$app"
  fetch
  touch "$app.complete"
}

main() {
  case "$# ${1:-}" in
    "1 install") install_once ;;
    "3 serve")
      install_once
      port=$2
      mkdir "$3" || fail "The app starts empty, so its data folder must be a new one."
      cd "$3" || exit
      data=$PWD
      serve
      ;;
    *) fail "usage: $0 install" "       $0 serve PORT NEW_DATA_FOLDER" ;;
  esac
}
