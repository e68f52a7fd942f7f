{{- $self := list . "swapwarden" }}
{{- with .Values.monitoring }}
{{- with .allowFrom }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "swapwarden.metadata" $self | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: swapwarden}
  ingress:
    - from: {{ toJson . }}
      ports: [{port: metrics}]
{{- end }}
{{- if .podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "swapwarden.metadata" $self | nindent 2 }}
    {{- with .podMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [swapwarden, swapwarden-webhook]}
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .podMonitor.interval }}
      # A series about a container names that container's pod, and not the agent's.
      honorLabels: true
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
{{- end }}
{{- if .alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "swapwarden.metadata" $self | nindent 2 }}
    {{- with .alerts.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- if .dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "swapwarden.metadata" (list $ "swapwarden-dashboard") | nindent 2 }}
    {{- with .dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  swapwarden.json: |
    {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
