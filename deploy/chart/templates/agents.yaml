{{- $plan := include "swapwarden.plan" . | fromJson }}
{{- $conditions := .Values.nodeMatchExpressions }}
{{- if not .Values.controlPlane }}
  {{- $conditions = append $conditions (dict "key" "node-role.kubernetes.io/control-plane" "operator" "DoesNotExist") }}
{{- end }}
{{- $conditions = append $conditions (dict "key" "kubernetes.io/os" "operator" "In" "values" (list "linux")) }}

{{- range $mode := $plan.modes }}
{{- /* A node matches if it meets all conditions of any term. */}}
{{- $terms := list $conditions }}
{{- if eq $mode "enforce" }}
  {{- range $key, $value := $.Values.enforceOn }}
    {{- $terms = list (append (first $terms) (dict "key" $key "operator" "In" "values" (ternary $value (list $value) (kindIs "slice" $value)))) }}
  {{- end }}
{{- else if has "enforce" $plan.modes }}
  {{- $terms = list }}
  {{- range $key, $value := $.Values.enforceOn }}
    {{- $terms = append $terms (append $conditions (dict "key" $key "operator" "NotIn" "values" (ternary $value (list $value) (kindIs "slice" $value)))) }}
  {{- end }}
{{- end }}
{{- $selector := dict "app.kubernetes.io/name" "swapwarden" "app.kubernetes.io/component" $mode }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "swapwarden.metadata" (list $ (print "swapwarden-" $mode)) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: {{ toJson $.Values.maxUnavailable }}}
  template:
    metadata:
      labels:
        {{- merge (dict) $selector (include "swapwarden.labels" $ | fromYaml) $.Values.podLabels | toYaml | nindent 8 }}
      {{- with $.Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: swapwarden-{{ $mode }}
      {{- include "swapwarden.podSpec" $ | nindent 6 }}
      tolerations:
        {{- include "swapwarden.tolerations" $ | trim | nindent 8 }}
      {{- with $.Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              {{- range $terms }}
              - matchExpressions:
                  {{- range . }}
                  - {{ toJson . }}
                  {{- end }}
              {{- end }}
      containers:
        - name: agent
          {{- include "swapwarden.image" $ | nindent 10 }}
          args:
            - agent
            - --config=/etc/swapwarden/{{ $mode }}.yaml
            - --root=/host
            - --listen=:9735
            - --state-dir=/history
            {{- if $.Values.kubelet.configFile }}
            - --kubelet-config=/kubelet-config
            {{- else }}
            - --ask-kubelet
            {{- if not $.Values.kubelet.verifyTLS }}
            - --kubelet-reader={{ $.Release.Namespace }}/swapwarden-configz
            {{- end }}
            {{- end }}
            {{- if $.Values.recordings.enabled }}
            - --recordings=/recordings
            - --recordings-limit={{ $.Values.recordings.limit }}
            {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
            - {name: XDG_CACHE_HOME, value: /cache}
          ports:
            - {name: metrics, containerPort: 9735}
            # On the pod's own loopback, which only a port-forward reaches.
            - {name: inspect, containerPort: 9736}
          # Fast at first, so that a rollout is too.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 10
          # Patient, since a restart in the middle of a shortage is worse than a slow answer.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 20
          resources:
            {{- toYaml $.Values.resources | nindent 12 }}
          securityContext:
            # Only root is given capabilities. With a group of its own, it cannot enter other
            # processes through /host/proc.
            runAsUser: 0
            runAsGroup: 9735
            capabilities: {drop: [ALL], add: [IPC_LOCK, SYS_NICE, SYS_RESOURCE]}
            {{- include "swapwarden.confinement" $ | nindent 12 }}
            {{- with default (ternary (dict "type" "spc_t") dict $plan.openShift) $.Values.seLinuxOptions }}
            seLinuxOptions: {{ toJson . }}
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/swapwarden, readOnly: true}
            # Compiled policies, so that a restarted agent decides at once.
            - {name: cache, mountPath: /cache}
            - {name: history, mountPath: /history}
            - {name: proc, mountPath: /host/proc, readOnly: true}
            # readOnly does not reach the mounts below a hostPath, so this covers binfmt_misc.
            - {name: nothing, mountPath: /host/proc/sys/fs, readOnly: true}
            # In the image, /host/sys is a link to the container's own read-only /sys.
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: {{ eq $mode "observe" }}}
            {{- if $.Values.kubelet.configFile }}
            - {name: kubelet-config, mountPath: /kubelet-config, readOnly: true}
            {{- end }}
            {{- with $.Values.kubelet.configDir }}
            - {name: kubelet-drop-ins, mountPath: {{ print "/host" . | quote }}, readOnly: true}
            {{- end }}
            {{- if $.Values.policyVolume }}
            - {name: policies, mountPath: /policies, readOnly: true}
            {{- end }}
            {{- if $.Values.recordings.enabled }}
            - {name: recordings, mountPath: /recordings}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: swapwarden}}
        - {name: cache, emptyDir: {}}
        - {{ include "swapwarden.keptVolume" (list "history" ($.Values.history).volume) }}
        - {name: proc, hostPath: {path: /proc, type: Directory}}
        - {name: nothing, emptyDir: {}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        {{- with $.Values.kubelet.configFile }}
        - {name: kubelet-config, hostPath: {path: {{ quote . }}, type: File}}
        {{- end }}
        {{- with $.Values.kubelet.configDir }}
        - {name: kubelet-drop-ins, hostPath: {path: {{ quote . }}, type: Directory}}
        {{- end }}
        {{- with $.Values.policyVolume }}
        - {{ merge (dict "name" "policies") . | toJson }}
        {{- end }}
        {{- if $.Values.recordings.enabled }}
        - {{ include "swapwarden.keptVolume" (list "recordings" $.Values.recordings.volume) }}
        {{- end }}
{{- end }}
