{{- $plan := include "swapwarden.plan" . | fromJson }}
{{- range $mode := $plan.modes }}
{{- $self := list $ (print "swapwarden-" $mode) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "swapwarden.metadata" $self | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "swapwarden.clusterMetadata" $self | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- if not $.Values.kubelet.configFile }}
  {{- if $.Values.kubelet.verifyTLS }}
  - {apiGroups: [""], resources: [nodes/configz], verbs: [get]}
  {{- else }}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [swapwarden-configz], verbs: [create]}
  {{- end }}
  {{- end }}
  {{- if $plan.openShift }}
  - {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [privileged], verbs: [use]}
  {{- end }}
  {{- if eq $mode "enforce" }}
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [swapwarden-enforce], verbs: [get]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  {{- if $plan.deletes }}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  {{- end }}
  {{- if $plan.tolerates }}
  - {apiGroups: [""], resources: [pods], verbs: [get, patch]}
  {{- end }}
  {{- if $plan.taints }}
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "swapwarden.clusterMetadata" $self | nindent 2 }}
{{ include "swapwarden.binding" $self }}
{{- end }}
{{- if not (or .Values.kubelet.configFile .Values.kubelet.verifyTLS) }}
{{- /* Its token goes to a kubelet that cannot be verified, so it may do nothing else. */}}
{{- $reader := list . "swapwarden-configz" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "swapwarden.metadata" $reader | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "swapwarden.clusterMetadata" $reader | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes/configz], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "swapwarden.clusterMetadata" $reader | nindent 2 }}
{{ include "swapwarden.binding" $reader }}
{{- end }}
