# A single-node edge box, such as k3s, with swap on zram. To act, add: --set config.mode=enforce
controlPlane: true
priorityQuota: false
resources:
  requests: {cpu: 25m, memory: 48Mi}
# Flash wears out.
recordings: {limit: 8Mi}

config:
  eviction:
    # No other node can take a pod, so a disruption budget would never let it go.
    bypassBudgets: true
    # The API server is on this node, and stalls when the node does.
    killWhenApiUnreachable: true
    maxGraceSeconds: 10
  # With nowhere else to go, a taint would only delay the evicted pod's replacement.
  taint: {enabled: false}
  doctor:
    accept: [control-plane]
