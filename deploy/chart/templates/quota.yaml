{{- if and .Values.priorityQuota .Values.priorityClassName }}
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "swapwarden.metadata" (list . "swapwarden") | nindent 2 }}
spec:
  # It is there to admit the class, not to limit it.
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ quote .Values.priorityClassName }}]}
{{- end }}
