.PHONY: demo test test-apps tools

# Runs the bundled forum workflow in a real browser.
demo: tools
	cargo run --release -- demo

# Runs every test. The browser tests use real Chromium, and servers on loopback.
test: tools
	cargo test --workspace

# Runs the Gitea and MediaWiki workflows against the real apps, and checks what each app stored.
test-apps: tools
	cargo build --release
	scripts/apps/test.sh

# Installs what the targets above need and this system lacks.
tools:
	@scripts/install-tools.sh
