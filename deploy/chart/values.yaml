image:
  # No image is published. This is the name that `make image` gives it, which works on a node that has
  # imported the archive. Elsewhere, push it to your registry and name that here.
  repository: localhost/swapwarden
  # Default: the chart's appVersion.
  tag: ""
  # As sha256:HEX. It wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # As [{name: SECRET}].
  pullSecrets: []

# The agent's config, as in docs/config.md. The chart grants only the permissions that it needs.
# Running agents pick up a change in a minute or two.
config:
  mode: observe
  # The Cluster Autoscaler ignores keys that begin like this, and so does not expect new nodes to be tainted.
  taint: {key: status-taint.cluster-autoscaler.kubernetes.io/swapwarden-pressure}

# With config.mode enforce: only nodes that have all of these labels enforce. A list allows any of its
# values, as in {pool: [batch, notebooks]}.
enforceOn: {}
# The mode of the other nodes: observe or limits.
otherNodes: observe

# Custom policies by name, in base64, up to 768 KiB of that in all. Each becomes NAME.wasm beside the config.
policies: {}
# Or any volume with policies, mounted at /policies, such as {configMap: {name: my-policies}}.
policyVolume: {}

kubelet:
  # The agent asks the kubelet for its config, which needs Kubernetes 1.33. Before that, give the path
  # of its config file on the node. The agent then sees no later change to that file.
  configFile: ""
  # With configFile, the kubelet's --config-dir if it has one, as on EKS. Until the agent can read that
  # folder, it writes no swap limit but an opt-out.
  configDir: ""
  # Turn this on if the cluster's CA signs the kubelets' certificates; kubeadm's are self-signed. Without it the agent
  # keeps its own token, and sends one that may only read a kubelet's config.
  verifyTLS: false

recordings:
  # Save the minutes around each brake, eviction, hold and OOM kill.
  enabled: true
  limit: 64Mi
  # Default: the folder /var/lib/swapwarden/recordings on the node. With {emptyDir: {}}, they go with the pod.
  volume: {}

history:
  # Where the agent leaves what it has seen for its successor. Default: the folder /var/lib/swapwarden/history on the
  # node. With {emptyDir: {}}, each upgrade forgets what caused a shortage.
  volume: {}

# Run on control-plane nodes too.
controlPlane: false
nodeSelector: {}
# More conditions on a node, as [{key, operator, values}].
nodeMatchExpressions: []
# By default the agent runs on tainted pools too. It always tolerates its own taints and the kubelet's pressure taints.
tolerations: [{operator: Exists}]

priorityClassName: system-node-critical
# A ResourceQuota for that class. Some clusters, such as GKE, admit it outside kube-system only with one.
priorityQuota: true
resources:
  # The agent itself, and the short-lived process in which it compiles a policy. That stops itself at 384Mi.
  requests: {cpu: 100m, memory: 96Mi}
  limits: {memory: 512Mi}
maxUnavailable: 10%
podLabels: {}
podAnnotations: {}
# Where SELinux confines containers: {type: spc_t}. That is the default on OpenShift.
seLinuxOptions: {}

# It runs only where config.density has an entry.
webhook:
  replicas: 2
  # The API server has to reach this port of a pod. The firewall of a private GKE cluster admits only 443 and 10250.
  port: 9443

admissionPolicy:
  # Confines an enforcing agent to its own node's pods and its own taint.
  enabled: true

monitoring:
  # Who may read the metrics, which name pods: the peers of a NetworkPolicy. Default: any pod.
  allowFrom: []
  # These two need the Prometheus operator. `labels` are those that your Prometheus selects.
  podMonitor: {enabled: false, interval: 30s, labels: {}}
  alerts: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's sidecar.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}
