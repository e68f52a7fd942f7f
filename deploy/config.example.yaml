# yaml-language-server: $schema=config.schema.json
# docs/config.md lists the keys, and the schema explains them. Check a file with: swapwarden agent --check-config --config FILE
apiVersion: swapwarden.io/v1
kind: Config

# Report only, except on the pool named under overrides.
mode: observe

policy: weighted
settings:
  evict-first: [tier=batch]
  evict-last: [metadata.namespace=payments]

# Logs where the stock kubelet would have decided otherwise.
shadow:
  policy: kubelet

protect:
  pods:
    - metadata.namespace=storage
  daemonSetNamespaces: [kube-system, monitoring]

eviction:
  bypassBudgets: false
  killWhenApiUnreachable: false

overrides:
  # These nodes run the kubelet on NoSwap. Pods of one namespace may ask for swap.
  - nodeLabels: {pool: swap}
    config:
      mode: enforce
      settings:
        swap-behavior: WorkloadControlledSwap
      swap:
        grants:
          - pods: metadata.namespace=builds
            podCap: 4Gi
        nodeTotal: 16Gi
