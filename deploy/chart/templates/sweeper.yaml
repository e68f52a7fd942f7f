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
      {{- include "swapwarden.helperPod" $self | nindent 6 }}
      terminationGracePeriodSeconds: 120
      containers:
        - name: sweeper
          {{- include "swapwarden.image" . | nindent 10 }}
          args: [agent, sweeper, --agent-namespace={{ .Release.Namespace }}]
          resources:
            requests: {cpu: 1m, memory: 16Mi}
            limits: {memory: 256Mi}
          securityContext:
            {{- include "swapwarden.unprivileged" . | nindent 12 }}
{{- end }}
