apiVersion: swapwarden.io/v1
kind: PolicyTest
name: swap-for gives none, a size or a share, and the smallest that matches
settings:
  swap-for: {runtime=jvm: none, metadata.namespace=lab: 4Gi, tier=batch: 150%}
node: {ram: 16Gi, swap: 8Gi}
pods:
  lab/jvm: {request: 2Gi, labels: {runtime: jvm}}
  lab/notebook: {containers: {main: {request: 3Gi}, proxy: {request: 1Gi}}}
  lab/best-effort: {ram: 10Mi}
  batch: {request: 2Gi, labels: {tier: batch}}
  web: {request: 2Gi}
expect:
  limits: {lab/jvm: 0, lab/notebook: {main: 3Gi, proxy: 1Gi}, lab/best-effort: 4Gi, batch: 3Gi, web: 1Gi}
  reasons: {limits: {lab/jvm: "swap-for runtime=jvm: none"}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod's own annotations can lower what swap-for gives, and cannot raise it
settings:
  swap-for: {metadata.namespace=default: 1Gi}
node: {ram: 16Gi, swap: 8Gi}
pods:
  shy: {request: 2Gi, annotations: {swapwarden.io/swap: disabled}}
  modest: {request: 2Gi, annotations: {swapwarden.io/swap-limit: 100Mi}}
  greedy: {request: 2Gi, annotations: {swapwarden.io/swap-limit: 8Gi}}
expect:
  limits: {shy: 0, modest: 100Mi, greedy: 1Gi}
