#!/usr/bin/env bash
# Writes an OCI archive of localhost/swapwarden, with one image for each static binary.
# Usage: image.sh OUT.tar VERSION ARCH=BINARY...
set -euo pipefail
shopt -s inherit_errexit
out=$1 version=$2
shift 2
# shellcheck source=deploy/archive.sh
source "$(dirname "$0")/archive.sh"

oci=application/vnd.oci.image
declare -A platforms=([x86_64]=amd64 [aarch64]=arm64)
mkdir -p "$scratch/layout/blobs/sha256"

digest() { sha256sum "$1" | cut -d ' ' -f 1; }

# Stores standard input as a blob of this media type, and prints the fields of its descriptor.
store() {
  local blob sum
  blob=$(mktemp -p "$scratch")
  cat > "$blob"
  sum=$(digest "$blob")
  echo "\"mediaType\": \"$oci.$1\", \"digest\": \"sha256:$sum\", \"size\": $(stat --format %s "$blob")"
  mv "$blob" "$scratch/layout/blobs/sha256/$sum"
}

manifests=
for pair in "$@"; do
  platform="\"os\": \"linux\", \"architecture\": \"${platforms[${pair%%=*}]}\""
  root=$(mktemp -d -p "$scratch")
  install "${pair#*=}" "$root/swapwarden"
  cp "$(dirname "$0")/../LICENSE" "$root"
  # The chart mounts the host's /proc beside this. The container's own /sys shows the host's devices.
  mkdir "$root/host"
  ln -s /sys "$root/host/sys"
  pack "$root" LICENSE host swapwarden > "$root.tar"
  layer=$(gzip --no-name < "$root.tar" | store layer.v1.tar+gzip)
  config=$(store config.v1+json << JSON
{$platform, "rootfs": {"type": "layers", "diff_ids": ["sha256:$(digest "$root.tar")"]},
 "config": {"Entrypoint": ["/swapwarden"], "User": "9735:9735", "Labels": {
  "org.opencontainers.image.title": "swapwarden", "org.opencontainers.image.version": "$version",
  "org.opencontainers.image.licenses": "Apache-2.0"}}}
JSON
  )
  manifest=$(store manifest.v1+json << JSON
{"schemaVersion": 2, "mediaType": "$oci.manifest.v1+json", "config": {$config}, "layers": [{$layer}]}
JSON
  )
  manifests+="${manifests:+, }{$manifest, \"platform\": {$platform}}"
done

index() { echo "{\"schemaVersion\": 2, \"mediaType\": \"$oci.index.v1+json\", \"manifests\": [$1]}"; }
all=$(index "$manifests" | store index.v1+json)
names="\"io.containerd.image.name\": \"localhost/swapwarden:$version\", \"org.opencontainers.image.ref.name\": \"$version\""
index "{$all, \"annotations\": {$names}}" > "$scratch/layout/index.json"
echo '{"imageLayoutVersion": "1.0.0"}' > "$scratch/layout/oci-layout"

pack "$scratch/layout" blobs index.json oci-layout > "$scratch/archive"
publish "$scratch/archive" "$out"
