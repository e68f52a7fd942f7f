# Every key of the first chart. Never edit this file: later charts have to take it.
image:
  repository: registry.example.com/swapwarden
  tag: "0.1.0"
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  pullPolicy: Always
  pullSecrets: [{name: registry}]
config:
  apiVersion: swapwarden.io/v1
  mode: enforce
  settings: {evict-first: [tier=batch]}
  shadow: {policy: kubelet}
  eviction: {bypassBudgets: false, killWhenApiUnreachable: true}
  swap: {nodeTotal: 17179869184}
  taint: {key: example.com/short}
  overrides:
    - nodeLabels: {size: small}
      config:
        eviction: {bypassBudgets: true}
        taint: {key: example.com/small}
enforceOn: {pool: swap, zone: a}
policies: {empty: AGFzbQ0AAQA=}
policyVolume: {configMap: {name: more-policies}}
kubelet: {configFile: /var/lib/kubelet/config.yaml, verifyTLS: true}
recordings:
  enabled: true
  limit: 16Mi
  volume: {hostPath: {path: /var/lib/swapwarden, type: DirectoryOrCreate}}
controlPlane: true
nodeSelector: {disk: ssd}
nodeMatchExpressions: [{key: kind, operator: NotIn, values: [virtual]}]
tolerations: [{key: dedicated, operator: Equal, value: swap, effect: NoSchedule}]
priorityClassName: system-cluster-critical
priorityQuota: true
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}
maxUnavailable: 2
podLabels: {team: platform}
podAnnotations: {example.com/note: kept}
seLinuxOptions: {type: spc_t}
admissionPolicy: {enabled: true}
monitoring:
  allowFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  podMonitor: {enabled: true, interval: 15s, labels: {release: prometheus}}
  alerts: {enabled: true, labels: {release: prometheus}}
  dashboard: {enabled: true, labels: {grafana_dashboard: "1"}}
