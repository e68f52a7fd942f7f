{{- /*
Helm takes the agents' permissions away before their pods stop, so they cannot remove their taints.
It keeps the sweeper's. Once this Deployment is deleted, its pod sweeps the Nodes and then deletes them.
*/}}
{{- if (include "swapwarden.plan" . | fromJson).taints }}
{{- $self := list . "swapwarden-sweeper" }}
{{- $kept := "  swapwarden.io/deleted-by: sweeper\nannotations: {helm.sh/resource-policy: keep}" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "swapwarden.metadata" $self | nindent 2 }}
  {{- $kept | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "swapwarden.clusterMetadata" $self | nindent 2 }}
  {{- $kept | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [swapwarden-sweeper], verbs: [get]}
  # Some clusters let only those who may delete an object give it an owner.
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [swapwarden-sweeper], verbs: [patch, delete]}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [swapwarden-sweeper]
    verbs: [patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [swapwarden-sweeper]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "swapwarden.clusterMetadata" $self | nindent 2 }}
  {{- $kept | nindent 2 }}
{{ include "swapwarden.binding" $self }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "swapwarden.metadata" $self | nindent 2 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: swapwarden-sweeper}
  template:
    metadata:
      labels:
        {{- merge (dict "app.kubernetes.io/name" "swapwarden-sweeper") (include "swapwarden.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: swapwarden-sweeper
      {{- include "swapwarden.podSpec" . | nindent 6 }}
      tolerations:
        {{- /* With a toleration of every effect, it would stay on a dead node. */}}
        {{- range include "swapwarden.tolerations" . | fromYamlArray }}
        - {{ merge . (ternary (dict "effect" "NoSchedule") dict (empty .key)) | toJson }}
        {{- end }}
      # Where the agents run, and so where the image does.
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") .Values.nodeSelector | toJson }}
      {{- with .Values.nodeMatchExpressions }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: {{ toJson . }}}]
      {{- end }}
      terminationGracePeriodSeconds: 120
      containers:
        - name: sweeper
          {{- include "swapwarden.image" . | nindent 10 }}
          args: [agent, sweeper, --agent-namespace={{ .Release.Namespace }}]
          resources:
            requests: {cpu: 1m, memory: 16Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            {{- /* OpenShift assigns a user, and refuses any other. */}}
            {{- if not (include "swapwarden.plan" . | fromJson).openShift }}
            runAsUser: 9735
            runAsGroup: 9735
            {{- end }}
            capabilities: {drop: [ALL]}
            {{- include "swapwarden.confinement" . | nindent 12 }}
{{- end }}
