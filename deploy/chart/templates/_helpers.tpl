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
  taints     whether any agent sets one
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
{{- $keys := list "swapwarden.io/memory-pressure" (dig "taint" "key" "" $config) }}
{{- $taints := dig "taint" "enabled" true $config }}
{{- $deletes := dig "eviction" "bypassBudgets" false $config }}
{{- $offloads := dig "offload" "pods" list $config }}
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
{{- if $offloads }}
  {{- $keys = append $keys "status-taint.cluster-autoscaler.kubernetes.io/swapwarden-full" }}
{{- end }}
{{- dict "modes" $modes "taintKeys" (uniq (compact $keys)) "taints" (and $enforces $taints) "deletes" $deletes "openShift" (.Capabilities.APIVersions.Has "security.openshift.io/v1") | toJson }}
{{- end }}

{{/* The part of a pod's spec that the agents and the sweeper share. */}}
{{- define "swapwarden.podSpec" -}}
enableServiceLinks: false
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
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
