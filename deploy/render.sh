#!/usr/bin/env bash
# Writes the files that follow from others: the chart's schema, and manifests for those without Helm.
# With --check it only fails if one is out of date.
set -euo pipefail
cd "$(dirname "$0")"
PATH=$(../tests/tools.sh deploy):$PATH
check=${1:-}

emit() {
  if [[ $check == --check ]]; then
    diff --unified "$1" - || { echo "deploy/$1 is out of date: run make manifests" >&2 && exit 1; }
  else
    cat > "$1"
  fi
}

render() {
  echo "# Written from the chart by make manifests."
  helm template swapwarden chart --namespace swapwarden "$@" | grep -vE '^(# Source:.*)?$'
}

enforce=(--set config.mode=enforce --set config.eviction.bypassBudgets=false
  --set config.eviction.killWhenApiUnreachable=false)

jq --slurpfile config config.schema.json '
  $config[0] as $config
  | ."$defs" = $config."$defs" + {Config: ($config | del(."$schema", ."$defs"))}
' values.base.schema.json | emit chart/values.schema.json

render | emit manifests/observe.yaml
render "${enforce[@]}" | emit manifests/enforce.yaml
{
  echo "# For an agent that runs outside a pod, in either mode. No admission policy confines it to its node."
  render "${enforce[@]}" --set kubelet.verifyTLS=true --show-only templates/rbac.yaml |
    sed -e /daemonsets/d -e 's/swapwarden-enforce/swapwarden/' |
    sed '1a ---\napiVersion: v1\nkind: Namespace\nmetadata: {name: swapwarden}'
} | emit rbac.yaml
