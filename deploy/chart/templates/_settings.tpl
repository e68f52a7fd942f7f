{{/*
Refuses the settings that a built-in policy would refuse. A custom policy's own settings are known only to it.
Takes (dict "root" $ "place" KEY "policy" NAME "settings" MAP).
*/}}
{{- define "swapwarden.checkSettings" -}}
{{- $builtIns := .root.Files.Get "files/settings.json" | fromJson }}
{{- $shared := list "swap-behavior" "swap-reserved" "pod-default" "swap-for" }}
{{- $selector := (index (.root.Files.Get "files/patterns.json" | fromJson) "selector") }}
{{- range $key, $value := .settings }}
  {{- $name := trimPrefix "default." $key }}
  {{- $policy := ternary "weighted" $.policy (or (ne $name $key) (and (has $key $shared) (not (hasKey $builtIns $.policy)))) }}
  {{- if and (hasKey $builtIns $policy) (not (kindIs "invalid" $value)) }}
    {{- $known := get $builtIns $policy }}
    {{- $at := printf "%s.%s" $.place $key }}
    {{- if not (hasKey $known $name) }}
      {{- fail (printf "%s: the policy %s has no such setting. It has %s" $at $policy (keys $known | sortAlpha | join ", ")) }}
    {{- end }}
    {{- $spec := get $known $name }}
    {{- $selectors := list }}
    {{- if kindIs "slice" $spec.default }}
      {{- $selectors = ternary $value (list $value) (kindIs "slice" $value) }}
    {{- else if and (kindIs "map" $spec.default) (kindIs "map" $value) }}
      {{- $selectors = keys $value }}
      {{- range $selected, $swap := ternary $value dict (eq $name "swap-for") }}
        {{- if not (regexMatch `^(none|0|[0-9]+(\.[0-9]+)?(%|Ki|Mi|Gi|Ti|k|M|G|T)|[0-9]{7,}|[0-9.]+e\+[0-9]+)$` (toString $swap)) }}
          {{- fail (printf "%s: %q is not none, a size such as 4Gi, or a share of the request such as 50%%" $at (toString $swap)) }}
        {{- end }}
      {{- end }}
    {{- else if $spec.choices }}
      {{- if not (has $value $spec.choices) }}
        {{- fail (printf "%s: %v is not one of %s" $at $value (join ", " $spec.choices)) }}
      {{- end }}
    {{- else if kindIs "string" $spec.default }}
      {{- if not (regexMatch `^\s*\+?[0-9.]+([eE][-+]?[0-9]+|[KMGTPE]i|[numkMGTPE]|\s*%)?\s*$` (toString $value)) }}
        {{- fail (printf "%s: %q is not a size such as 512Mi" $at (toString $value)) }}
      {{- end }}
    {{- else if not (kindIs "map" $spec.default) }}
      {{- $isNumber := regexMatch `^[-+]?[0-9.]+([eE][-+]?[0-9]+)?$` (toString $value) }}
      {{- if or (not $isNumber) (lt (float64 $value) $spec.range.min) (gt (float64 $value) $spec.range.max) }}
        {{- fail (printf "%s: %v is not a number between %v and %v" $at $value $spec.range.min $spec.range.max) }}
      {{- end }}
    {{- end }}
    {{- range $selectors }}
      {{- if not (regexMatch $selector (toString .)) }}
        {{- fail (printf "%s: %q is not a selector such as tier=batch,team!=core" $at (toString .)) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
