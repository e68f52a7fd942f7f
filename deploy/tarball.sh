#!/usr/bin/env bash
# Usage: tarball.sh OUT.tar.gz BINARY FOLDER-OF-COMPONENTS
set -euo pipefail
out=$1 binary=$2 components=$3
repository=$(dirname "$0")/..
# shellcheck source=deploy/archive.sh
source "$repository/deploy/archive.sh"

name=$(basename "$out" .tar.gz)
top=$scratch/$name
mkdir -p "$top"/{completions,components}
install "$binary" "$top/swapwarden"
ln -s swapwarden "$top/kubectl-swapwarden"
"$binary" completions bash > "$top/completions/swapwarden.bash"
"$binary" completions zsh > "$top/completions/_swapwarden"
"$binary" completions fish > "$top/completions/swapwarden.fish"
for policy in $("$binary" policy list | awk 'NF == 0 { done = 1 } NR > 1 && !done { print $1 }'); do
  cp "$components/policy_${policy//-/_}.wasm" "$top/components/$policy.wasm"
done
cp -R "$repository"/{CHANGELOG.md,LICENSE,README.md,docs,wit} "$top"
mkdir "$top/deploy"
cp -R "$repository"/deploy/{chart,examples,manifests,values,config.*,rbac.yaml} "$top/deploy"
(cd "$top" && find . -type f -printf '%P\n' | sort | xargs sha256sum) > "$scratch/SHA256SUMS"
mv "$scratch/SHA256SUMS" "$top"

pack "$scratch" "$name" | gzip --no-name > "$scratch/archive"
publish "$scratch/archive" "$out"
