# The playground: its static site, and its tests in a browser. Included by the Makefile.
# Only the tests and the linters need Node.

BROWSER := tests/browser
# chromium or firefox.
export BROWSER_UNDER_TEST ?= chromium
WITH_NODE = PATH="$$(tests/tools.sh node):$(BROWSER)/node_modules/.bin:$$PATH"
WEB := --manifest-path host-web/Cargo.toml
WEB_CLIPPY := cargo clippy --locked $(WEB) --target-dir target/playground

.PHONY: web test-web bench-web lint-web

web: build
	rm -rf dist/web
	target/release/swapwarden playground --out dist/web

# These two use target/release/swapwarden as it is, or the binary that SWAPWARDEN_BINARY names.
test-web: $(BROWSER)/node_modules
	tests/browser.sh $(BROWSER_UNDER_TEST)
	$(WITH_NODE) node --test --test-concurrency=2 "$(BROWSER)/*.test.js"

bench-web: $(BROWSER)/node_modules
	tests/browser.sh $(BROWSER_UNDER_TEST)
	$(WITH_NODE) node $(BROWSER)/bench.js

lint: lint-web
lint-web: targets $(BROWSER)/node_modules
	cargo fmt --all --check $(WEB)
	$(WEB_CLIPPY) --package playground-bundler -- --deny warnings
	$(WEB_CLIPPY) --workspace --exclude playground-bundler --target wasm32-unknown-unknown -- --deny warnings
	$(WITH_NODE) prettier --check --log-level warn --print-width 120 "host-web/site/*.js" "$(BROWSER)/*.js"
	$(WITH_NODE) eslint --config $(BROWSER)/eslint.config.js --max-warnings 0 host-web/site $(BROWSER)
	$(WITH_NODE) tsc --project host-web/jsconfig.json

$(BROWSER)/node_modules: $(BROWSER)/package-lock.json
	$(WITH_NODE) npm ci --prefix $(BROWSER) --ignore-scripts
	touch $@
