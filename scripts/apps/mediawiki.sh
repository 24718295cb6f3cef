#!/usr/bin/env bash
# Debian's MediaWiki on PHP's built-in server, with open registration. Its database is app.sqlite in the
# data folder.
set -euo pipefail

release=mediawiki-debian
# shellcheck source=scripts/apps/app.sh
. "$(dirname "$0")/app.sh"
wiki=$app/usr/share/mediawiki

fetch() {
  have apt-get || fail "MediaWiki is taken from Debian's packages, so this needs a system with apt."
  refresh_packages
  # Installing the package would also set up and start a web server for the whole system, so it is unpacked.
  mkdir -p "$app/debs"
  (cd "$app/debs" && apt-get download -qq mediawiki mediawiki-classes)
  find "$app/debs" -name '*.deb' -exec dpkg-deb --extract {} "$app" ';' -delete
  # These are links into /etc and /var, where nothing was installed.
  rm -rf "$wiki/LocalSettings.php" "$wiki/config" "$wiki/extensions" "$wiki/images"
  mkdir "$wiki/extensions" "$wiki/images"
}

serve() {
  php "$wiki/maintenance/install.php" --quiet --confpath "$data" --skins Vector \
    --server "http://127.0.0.1:$port" --scriptpath "" \
    --dbtype sqlite --dbname app --dbpath "$data" \
    --pass "$(php -r 'echo bin2hex(random_bytes(16));')" Logbook Admin
  # It neither calls another host nor sends mail, and one address may make many accounts and edits.
  cat >>LocalSettings.php <<'PHP'
$wgEnableEmail = $wgPingback = $wgUseInstantCommons = false;
$wgRateLimits = [];
$wgCacheDirectory = __DIR__ . '/cache';
PHP
  MW_CONFIG_FILE=$data/LocalSettings.php exec php -q -S "127.0.0.1:$port" -t "$wiki" \
    -d display_errors=0 -d opcache.enable_cli=1
}

if ! php -r 'exit(count(array_diff(["pdo_sqlite", "xml", "mbstring", "intl"], get_loaded_extensions())));' 2>/dev/null; then
  have apt-get || fail "MediaWiki needs PHP with the extensions sqlite3, xml, mbstring and intl."
  echo "MediaWiki needs PHP. Installing it with the system's package manager." >&2
  install_packages php-cli php-sqlite3 php-xml php-mbstring php-intl
fi

main "$@"
