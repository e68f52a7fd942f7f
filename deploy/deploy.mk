# The tarball, the image and the chart. Included by the Makefile.

CARGO_TARGET_DIR ?= target
ARCH := $(shell uname -m)
ARCHES ?= x86_64 aarch64
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
TARBALL := dist/swapwarden-$(VERSION)-$(ARCH)-linux.tar.gz
IMAGE ?= dist/swapwarden-$(VERSION)-image.tar
STATIC := $(CARGO_TARGET_DIR)/static

.PHONY: dist image check-dist check-image schemas manifests lint-deploy deploy-tools always

dist: $(STATIC)/$(ARCH)/swapwarden
	deploy/tarball.sh $(TARBALL) $< $(CARGO_TARGET_DIR)/components/wasm32-wasip2/component

image: $(ARCHES:%=$(STATIC)/%/swapwarden)
	deploy/image.sh $(IMAGE) $(VERSION) $(foreach arch,$(ARCHES),$(arch)=$(STATIC)/$(arch)/swapwarden)

# Tries the tarball, and a `cargo install` of the last commit, outside the checkout.
check-dist: dist
	deploy/check-install.sh $(TARBALL)
	deploy/check-install.sh --git

# Runs each processor's binary, which needs Debian's qemu-user.
check-image: image
	for arch in $(ARCHES); do \
		qemu-$$arch $(STATIC)/$$arch/swapwarden rank --example thrashing | grep 'evicts default/thrasher' || exit; done

# Linked with musl and statically, so that the node's libc does not matter. Only ring has C code, and it
# needs no libc of its own, so Debian's gcc for that processor will do.
$(STATIC)/%/swapwarden: targets always
	@command -v $*-linux-gnu-gcc > /dev/null || { \
		echo "$*-linux-gnu-gcc is missing. On Debian: apt-get install gcc-$(subst _,-,$*)-linux-gnu" >&2; exit 1; }
	rustup target add $*-unknown-linux-musl
	CC_$*_unknown_linux_musl=$*-linux-gnu-gcc CARGO_TARGET_$(shell echo $* | tr a-z A-Z)_UNKNOWN_LINUX_MUSL_LINKER=rust-lld \
		cargo build --release --locked --package swapwarden --target $*-unknown-linux-musl
	mkdir -p $(@D)
	$*-linux-gnu-strip -o $@ $(CARGO_TARGET_DIR)/$*-unknown-linux-musl/release/swapwarden

# After a change to the config's keys or to a built-in policy's settings.
SWAPWARDEN_BINARY ?= target/debug/swapwarden
schemas:
	$(SWAPWARDEN_BINARY) agent --print-schema > deploy/config.schema.json
	$(MAKE) manifests

manifests:
	deploy/render.sh

lint: lint-deploy
lint-deploy:
	deploy/render.sh --check
	for helm in deploy helm3; do for values in deploy/chart/values.yaml deploy/values/*.yaml; do \
		"$$(tests/tools.sh $$helm)/helm" lint --quiet --strict deploy/chart --values $$values || exit; done; done
	for manifest in $$(git ls-files '*Cargo.lock' | sed 's/lock$$/toml/'); do \
		"$$(tests/tools.sh deploy)/cargo-deny" --manifest-path $$manifest --locked check --config deny.toml licenses || exit; done

test-tools: deploy-tools
deploy-tools:
	for set in deploy helm3 prometheus promtool; do tests/tools.sh $$set > /dev/null || exit; done
