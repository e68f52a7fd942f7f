{{- /* One object, so that a policy and the config that pins it change together. */}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "swapwarden.metadata" (list . "swapwarden") | nindent 2 }}
data:
  {{- range (include "swapwarden.plan" . | fromJson).modes }}
  {{ . }}.yaml: |
    {{- set (set (deepCopy $.Values.config) "apiVersion" "swapwarden.io/v1") "mode" . | toYaml | nindent 4 }}
  {{- end }}
{{- $length := 0 }}
{{- with .Values.policies }}
binaryData:
  {{- range $name, $text := . }}
  {{- if not (hasPrefix "AGFzbQ" $text) }}
    {{- fail (printf "policies.%s is not a .wasm file in base64: give --set-file policies.%s=<(base64 < FILE)" $name $name) }}
  {{- end }}
  {{- $length = add $length (len $text) }}
  {{ $name }}.wasm: {{ nospace $text | quote }}
  {{- end }}
{{- end }}
{{- /* Helm stores each policy twice, compressed, in a Secret that holds 1 MiB. */}}
{{- if gt $length 786432 }}
  {{- fail "policies has more than 768 KiB of base64, which Helm cannot store: use policyVolume" }}
{{- end }}
{{- /* An agent would only refuse it later, on every node. */}}
{{- $named := list .Values.config.policy (default dict .Values.config.shadow).policy }}
{{- range .Values.config.overrides }}
  {{- $named = concat $named (list .config.policy (default dict .config.shadow).policy) }}
{{- end }}
{{- range compact $named }}
  {{- if and (hasSuffix ".wasm" .) (not (isAbs .)) (not (hasKey $.Values.policies (trimSuffix ".wasm" (clean .)))) }}
    {{- fail (printf "the config names %s, but policies.%s is not set. A file of policyVolume is /policies/%s" . (trimSuffix ".wasm" .) .) }}
  {{- end }}
{{- end }}
{{- /* `helm upgrade --values` forgets what an earlier command has set, and the agents would go back to the default. */}}
{{- if not .Values.config.policy }}
  {{- range (lookup "v1" "ConfigMap" .Release.Namespace "swapwarden").data }}
    {{- $running := (fromYaml .).policy | default "" }}
    {{- if hasSuffix ".wasm" $running }}
      {{- fail (printf "the agents run the policy %s, and these values would drop it. Give its values again, add --reuse-values, or set config.policy=weighted to drop it" $running) }}
    {{- end }}
  {{- end }}
{{- end }}
