.PHONY: bench chaos demo fuzz test test-apps test-fleet test-miniwob test-scxml tools

# Runs the bundled forum workflow in a real browser.
demo: tools
	cargo run -- demo

# Runs every test. The browser tests use real Chromium, and servers on loopback.
test:
	@scripts/install-tools.sh --tests
	cargo test --workspace

# Runs an outside suite of SCXML cases against the interpreter. npm fetches it.
test-scxml:
	mkdir -p target/scxml
	cd target/scxml && tar -xzf "$$(npm pack --silent @scion-scxml/test-framework@2.0.16)"
	SCXML_CASES=target/scxml/package/test cargo test --workspace --test suite machine::scxml -- --ignored

# Runs the Gitea and MediaWiki workflows against the real apps, and checks what each app stored.
# It also compares our accessible names with Chromium's on their pages.
test-apps: tools
	cargo build --release
	scripts/apps/test.sh

# Plays MiniWoB++ tasks, judged by their own rewards. pip fetches them.
test-miniwob: tools
	cargo build --release
	scripts/miniwob.sh

# Measures rutter beside Playwright, and alone. npm fetches Playwright. It needs Linux, and an idle machine.
bench: tools
	cargo build --release
	cd benches && npm ci --no-audit --no-fund && node peer.mjs && node alone.mjs
	cargo bench --bench machine

# Runs the expense workflow 500 times under random faults and kills, and checks what the site stored.
chaos: tools
	CHAOS_SEEDS=500 CHAOS_JOBS=12 cargo test --test suite chaos::no_expense -- --nocapture

# Files 200 expenses with three workers, while they and their Temporal server are killed and stopped.
test-fleet: tools
	FLEET_ROWS=200 scripts/test-fleet.sh --lib --test suite

# Fuzzes what rutter parses itself, two minutes for each target.
fuzz: tools
	scripts/fuzz.sh

# Installs what the targets above need and this system lacks.
tools:
	@scripts/install-tools.sh
