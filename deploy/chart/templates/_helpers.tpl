{{/* Names are fixed, so Helm refuses a second release. Two agents on a node would evict twice. */}}

{{- define "swapwarden.labels" -}}
app.kubernetes.io/part-of: swapwarden
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Takes (list $ NAME). */}}
{{- define "swapwarden.clusterMetadata" -}}
name: {{ index . 1 }}
labels:
  {{- include "swapwarden.labels" (first .) | nindent 2 }}
{{- end }}

{{/* Takes (list $ NAME). It ends in the labels, so that more can follow. */}}
{{- define "swapwarden.metadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
{{ include "swapwarden.clusterMetadata" . }}
{{- end }}

{{/* Binds the cluster role of this name to the service account of this name. Takes (list $ NAME). */}}
{{- define "swapwarden.binding" -}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ index . 1 }}}
subjects:
  - {kind: ServiceAccount, name: {{ index . 1 }}, namespace: {{ (first .).Release.Namespace | quote }}}
{{- end }}

{{/*
What the config and its overrides call for, as JSON:
  modes      each has a DaemonSet and a service account of its own, so that observing needs no write access
  taintKeys  the keys that an agent may set
  taints     whether any agent sets one, or the annotations of density
  tolerates  whether any agent has the pods of its node tolerate them
  openShift  whether the cluster admits pods through security context constraints
  deletes    whether any agent may bypass a disruption budget
*/}}
{{- define "swapwarden.plan" -}}
{{- $config := .Values.config }}
{{- $modes := list (dig "mode" "observe" $config) }}
{{- $enforces := has "enforce" $modes }}
{{- if $enforces }}
  {{- $modes = ternary (list "enforce") (list "enforce" (default "observe" .Values.otherNodes)) (empty .Values.enforceOn) }}
  {{- range list "bypassBudgets" "killWhenApiUnreachable" }}
    {{- if not (kindIs "bool" (dig "eviction" . nil $config)) }}
      {{- fail (printf "mode enforce needs a choice: set config.eviction.%s to true or false" .) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $keys := list "swapwarden.io/memory-pressure" "status-taint.cluster-autoscaler.kubernetes.io/swapwarden-full" (dig "taint" "key" "" $config) }}
{{- $taints := dig "taint" "enabled" true $config }}
{{- $deletes := dig "eviction" "bypassBudgets" false $config }}
{{- $offloads := or $config.density (dig "offload" "pods" list $config) }}
{{- range $config.overrides }}
  {{- if and (eq (dig "mode" "" .config) "limits") (has "observe" $modes) }}
    {{- fail "config.overrides cannot turn on limits where an agent only observes, since that cannot write: set config.mode, or otherNodes, to limits" }}
  {{- end }}
  {{- $offloads = or $offloads (dig "offload" "pods" list .config) }}
  {{- if eq (dig "mode" "" .config) "enforce" }}
    {{- fail "config.overrides cannot turn on enforce, which needs other permissions: set config.mode to enforce, and enforceOn to the nodes' labels" }}
  {{- end }}
  {{- $keys = append $keys (dig "taint" "key" "" .config) }}
  {{- $taints = or $taints (dig "taint" "enabled" false .config) }}
  {{- $deletes = or $deletes (dig "eviction" "bypassBudgets" false .config) }}
{{- end }}
{{- /* Without the admission policy, the right to patch a pod would reach the image of every pod in the cluster. */}}
{{- $tolerates := and $enforces $taints .Values.admissionPolicy.enabled (not (empty $offloads)) }}
{{- dict "modes" $modes "taintKeys" (uniq (compact $keys)) "taints" (and $enforces (or $taints (not (empty $config.density)))) "tolerates" $tolerates "deletes" $deletes "openShift" (.Capabilities.APIVersions.Has "security.openshift.io/v1") | toJson }}
{{- end }}

{{/* The part of a pod's spec that all pods of the chart share. */}}
{{- define "swapwarden.podSpec" -}}
enableServiceLinks: false
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- end }}

{{/* The start of the pod template of a Deployment, which runs where the agents do, and so where the image does. Takes (list $ NAME). */}}
{{- define "swapwarden.helperPod" -}}
{{- $name := index . 1 }}
{{- with first . -}}
serviceAccountName: {{ $name }}
{{ include "swapwarden.podSpec" . }}
tolerations:
  {{- /* With a toleration of every effect, it would stay on a dead node. */}}
  {{- range include "swapwarden.tolerations" . | fromYamlArray }}
  - {{ merge . (ternary (dict "effect" "NoSchedule") dict (empty .key)) | toJson }}
  {{- end }}
nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") .Values.nodeSelector | toJson }}
{{- with .Values.nodeMatchExpressions }}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: {{ toJson . }}}]
{{- end }}
{{- end }}
{{- end }}

{{/* The security context of such a pod's container. */}}
{{- define "swapwarden.unprivileged" -}}
runAsNonRoot: true
{{- /* OpenShift assigns a user, and refuses any other. */}}
{{- if not (include "swapwarden.plan" . | fromJson).openShift }}
runAsUser: 9735
runAsGroup: 9735
{{- end }}
capabilities: {drop: [ALL]}
{{ include "swapwarden.confinement" . }}
{{- end }}

{{- define "swapwarden.tolerations" }}
{{- range (include "swapwarden.plan" . | fromJson).taintKeys }}
- {key: {{ quote . }}, operator: Exists}
{{- end }}
{{- range list "memory" "disk" "pid" }}
- {key: node.kubernetes.io/{{ . }}-pressure, operator: Exists}
{{- end }}
{{- if .Values.controlPlane }}
- {key: node-role.kubernetes.io/control-plane, operator: Exists}
{{- end }}
{{- range .Values.tolerations }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* A volume that outlasts the pod, unless the values give another. Takes (list NAME VOLUME). */}}
{{- define "swapwarden.keptVolume" -}}
{{- $onTheNode := dict "hostPath" (dict "path" (print "/var/lib/swapwarden/" (first .)) "type" "DirectoryOrCreate") }}
{{- default $onTheNode (last .) | merge (dict "name" (first .)) | toJson }}
{{- end }}

{{- define "swapwarden.image" -}}
{{- with .Values.image -}}
image: {{ ternary (printf "%s:%v" .repository (default $.Chart.AppVersion .tag)) (printf "%s@%s" .repository .digest) (empty .digest) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{- define "swapwarden.confinement" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
seccompProfile: {type: RuntimeDefault}
{{- end }}
