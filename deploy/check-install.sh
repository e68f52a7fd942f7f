#!/usr/bin/env bash
# Installs swapwarden outside the checkout, as a user would, and tries it there.
# Usage: check-install.sh TARBALL | --git
# --git installs the last commit. With CARGO_TARGET_DIR set, it reuses the dependencies that are built there.
set -euo pipefail
repository=$(realpath "$(dirname "$0")/..")
[[ $1 == --git ]] || tarball=$(realpath "$1")
[[ -z ${CARGO_TARGET_DIR:-} ]] || CARGO_TARGET_DIR=$(realpath --canonicalize-missing "$CARGO_TARGET_DIR")
scratch=$(mktemp -d)
server=
trap 'rm -rf "$scratch"; [[ -z $server ]] || kill "$server"' EXIT
cd "$scratch"

if [[ $1 == --git ]]; then
  cargo install --locked --git "file://$repository" --rev "$(git -C "$repository" rev-parse HEAD)" --root . swapwarden
else
  (cd "$(dirname "$tarball")" && sha256sum --check "$tarball.sha256")
  mkdir bin
  tar --extract --file "$tarball" --strip-components 1 --directory bin
  (cd bin && sha256sum --check --quiet SHA256SUMS)
  bin/swapwarden rank --example thrashing --policy bin/components/weighted.wasm > ranking
  grep 'evicts default/thrasher' ranking
fi
PATH=$scratch/bin:$PATH

swapwarden compare --example thrashing > comparison
grep 'First in line: default/thrasher' comparison

swapwarden policy new my-policy
(
  cd my-policy
  export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$scratch}/scaffold
  cargo build --quiet --release --target wasm32-wasip2
  swapwarden policy test tests --policy "$CARGO_TARGET_DIR/wasm32-wasip2/release/my_policy.wasm"
)

port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
swapwarden playground --port "$port" &
server=$!
curl --silent --show-error --fail --compressed --noproxy '*' --retry 10 --retry-delay 1 --retry-connrefused \
  --output page "http://127.0.0.1:$port/"
grep --ignore-case '<title>.*swapwarden' page
echo "ok: $1"
