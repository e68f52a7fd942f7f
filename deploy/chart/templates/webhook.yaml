{{- if .Values.config.density }}
{{- $self := list . "swapwarden-webhook" }}
{{- $selector := dict "app.kubernetes.io/name" "swapwarden-webhook" }}
{{- $settings := merge (deepCopy (default dict .Values.webhook)) (dict "replicas" 2 "port" 9443) }}
{{- $enforcedOn := list }}
{{- range $labels := list .Values.enforceOn .Values.nodeSelector }}
  {{- range $key, $value := $labels }}
    {{- $enforcedOn = append $enforcedOn (printf "%s in (%s)" $key (join "," $value)) }}
  {{- end }}
{{- end }}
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
  - {apiGroups: [""], resources: [nodes, limitranges], verbs: [list, watch]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [swapwarden]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "swapwarden.clusterMetadata" $self | nindent 2 }}
{{ include "swapwarden.binding" $self }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "swapwarden.metadata" $self | nindent 2 }}
spec:
  selector: {{ toJson $selector }}
  ports: [{port: {{ $settings.port }}, targetPort: admit}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "swapwarden.metadata" $self | nindent 2 }}
spec:
  selector: {matchLabels: {{ toJson $selector }}}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "swapwarden.metadata" $self | nindent 2 }}
spec:
  replicas: {{ $settings.replicas }}
  selector: {matchLabels: {{ toJson $selector }}}
  template:
    metadata:
      labels:
        {{- merge (dict) $selector (include "swapwarden.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- /* It reads its config once, so a change replaces it. */}}
      annotations: {{ merge (dict "checksum/config" (toJson .Values.config | sha256sum)) .Values.podAnnotations | toJson }}
    spec:
      {{- include "swapwarden.helperPod" $self | nindent 6 }}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {{ toJson $selector }}}}
      containers:
        - name: webhook
          {{- include "swapwarden.image" . | nindent 10 }}
          args:
            - webhook
            - --config=/etc/swapwarden/{{ first (include "swapwarden.plan" . | fromJson).modes }}.yaml
            - --admit=:{{ $settings.port }}
            - --listen=:9735
            {{- with $enforcedOn }}
            - {{ print "--enforced-on=" (join "," .) | quote }}
            {{- end }}
          ports:
            - {name: admit, containerPort: {{ $settings.port }}}
            - {name: metrics, containerPort: 9735}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 20
          resources:
            requests: {cpu: 100m, memory: 16Mi}
            limits: {memory: 512Mi}
          securityContext:
            {{- include "swapwarden.unprivileged" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/swapwarden, readOnly: true}
      volumes:
        - {name: config, configMap: {name: swapwarden}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "swapwarden.clusterMetadata" (list . "swapwarden") | nindent 2 }}
webhooks:
  - name: density.swapwarden.io
    # Each replica adds its own certificate here, as caBundle.
    clientConfig:
      service: {namespace: {{ quote .Release.Namespace }}, name: swapwarden-webhook, port: {{ $settings.port }}}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 2
    # Another webhook may add a sidecar later.
    reinvocationPolicy: IfNeeded
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ quote .Release.Namespace }}]}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [daemonsets]}
    matchConditions:
      - name: no-system-pod
        expression: request.resource.resource != 'pods' || request.namespace != 'kube-system'
      # Of a pod's updates, only those that would undo a change of swapwarden's.
      - name: undoes-a-change
        expression: >-
          request.operation == 'CREATE' || (object.spec != oldObject.spec && (request.resource.resource != 'pods' ||
          'swapwarden.io/requests' in oldObject.metadata.?annotations.orValue({}) ||
          oldObject.spec.?tolerations.orValue([]).exists(one, one.?value.orValue('') == 'swapwarden')))
{{- end }}
