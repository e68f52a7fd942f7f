# For an agent that runs outside a pod, in either mode. No admission policy confines it to its node.
# Written from the chart by make manifests.
---
apiVersion: v1
kind: Namespace
metadata: {name: swapwarden}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "swapwarden"
  name: swapwarden
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: swapwarden
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [nodes/configz], verbs: [get]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: swapwarden
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: swapwarden}
subjects:
  - {kind: ServiceAccount, name: swapwarden, namespace: "swapwarden"}
