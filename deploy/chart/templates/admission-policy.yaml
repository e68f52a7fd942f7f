{{- /* RBAC cannot say "its own node". The API server puts that name into the token of each pod. */}}
{{- $plan := include "swapwarden.plan" . | fromJson }}
{{- if and .Values.admissionPolicy.enabled (has "enforce" $plan.modes) }}
{{- $agent := printf "system:serviceaccount:%s:swapwarden-enforce" .Release.Namespace }}
{{- $sweeper := printf "system:serviceaccount:%s:swapwarden-sweeper" .Release.Namespace }}
{{- $ownNode := "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "swapwarden.clusterMetadata" (list . "swapwarden-nodes") | nindent 2 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: swapwarden
      expression: request.userInfo.username in ['{{ $agent }}', '{{ $sweeper }}']
  variables:
    - name: isAgent
      expression: request.userInfo.username == '{{ $agent }}'
    - name: before
      expression: oldObject.spec.?taints.orValue([])
    - name: after
      expression: object.spec.?taints.orValue([])
    - name: own
      expression: >-
        (variables.before + variables.after).filter(taint,
          taint.?value.orValue('') == 'swapwarden' || taint.key == 'swapwarden.io/memory-pressure')
    - name: annotationsBefore
      expression: oldObject.metadata.?annotations.orValue({})
    - name: annotationsAfter
      expression: object.metadata.?annotations.orValue({})
  validations:
    - expression: "!variables.isAgent || object.metadata.name == {{ $ownNode }}"
      message: an agent may change only the Node that its pod runs on
      reason: Forbidden
    - expression: >-
        ['metadata', 'spec'].all(part, [dyn(object)[part], dyn(oldObject)[part]].all(fields, fields.all(field,
          field in ['managedFields', 'taints', 'annotations'] || dyn(object)[part][?field] == dyn(oldObject)[part][?field]))) &&
        [variables.annotationsBefore, variables.annotationsAfter].all(keys, keys.all(key, key.startsWith('swapwarden.io/') ||
          key in ['karpenter.sh/do-not-disrupt', 'cluster-autoscaler.kubernetes.io/scale-down-disabled'] ||
          variables.annotationsBefore[?key] == variables.annotationsAfter[?key]))
      message: swapwarden may change nothing on a Node but its taints and its own annotations
      reason: Forbidden
    - expression: >-
        variables.after.filter(taint, !(taint in variables.own)) ==
        variables.before.filter(taint, !(taint in variables.own))
      message: swapwarden may change no taint but its own
      reason: Forbidden
    - expression: >-
        variables.own.all(taint, taint in variables.before ||
          (variables.isAgent && taint.effect == 'NoSchedule' && taint.key in {{ toJson $plan.taintKeys }}))
      message: only an agent may add a taint, and only the NoSchedule taint of its config
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "swapwarden.clusterMetadata" (list . "swapwarden-pods") | nindent 2 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE, UPDATE], resources: [pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/status]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
    - name: agent
      expression: request.userInfo.username == '{{ $agent }}'
  validations:
    - expression: "request.operation != 'DELETE' || has(oldObject.spec.nodeName) && oldObject.spec.nodeName == {{ $ownNode }}"
      message: an agent may delete only pods of its own node
      reason: Forbidden
    - expression: >-
        request.operation != 'UPDATE' || request.?subResource.orValue('') != 'status' ||
        (oldObject.spec.?nodeName.orValue('') == {{ $ownNode }} && has(oldObject.spec.nodeName) &&
        ['metadata', 'status'].all(part, [dyn(object)[part], dyn(oldObject)[part]].all(fields, fields.all(field,
          field in ['managedFields', 'conditions'] || dyn(object)[part][?field] == dyn(oldObject)[part][?field]))) &&
        object.status.?conditions.orValue([]).filter(one, one.type != 'DisruptionTarget') ==
        oldObject.status.?conditions.orValue([]).filter(one, one.type != 'DisruptionTarget'))
      message: an agent may only mark pods of its own node as disrupted
      reason: Forbidden
    - expression: >-
        request.operation != 'UPDATE' || request.?subResource.orValue('') != '' ||
        (oldObject.spec.?nodeName.orValue('') == {{ $ownNode }} && has(oldObject.spec.nodeName) &&
        ['metadata', 'spec'].all(part, [dyn(object)[part], dyn(oldObject)[part]].all(fields, fields.all(field,
          field in ['managedFields', 'generation', 'tolerations'] || dyn(object)[part][?field] == dyn(oldObject)[part][?field]))) &&
        object.spec.?tolerations.orValue([]).all(one, one in oldObject.spec.?tolerations.orValue([]) ||
          (one.?key.orValue('') in {{ toJson $plan.taintKeys }} && one.?effect.orValue('') == 'NoSchedule')))
      message: an agent may only have the pods of its own node tolerate its own taints
      reason: Forbidden
    - expression: request.operation != 'CREATE' || 'swapwarden.io/evictor' in object.metadata.?labels.orValue({})
      message: an agent has to label its evictions, so that their node is checked
      reason: Forbidden
---
# An Eviction does not name a node, so this runs once for each pod of the namespace, as the parameter.
# Its binding selects by label, which spares all other evictions that work.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "swapwarden.clusterMetadata" (list . "swapwarden-evictions") | nindent 2 }}
spec:
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
    - name: agent-and-victim
      expression: request.userInfo.username == '{{ $agent }}' && params.metadata.name == request.name
  validations:
    - expression: "has(params.spec.nodeName) && params.spec.nodeName == {{ $ownNode }}"
      message: an agent may evict only pods of its own node
      reason: Forbidden
{{- $policies := list "nodes" "pods" "evictions" }}
{{- if $plan.taints }}
{{- $policies = append $policies "sweeper" }}
---
# Helm deletes this with the sweeper's Deployment, which is when the sweeper needs these rights.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "swapwarden.clusterMetadata" (list . "swapwarden-sweeper") | nindent 2 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ["", rbac.authorization.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE, DELETE]
        resources: [serviceaccounts, clusterroles, clusterrolebindings]
        resourceNames: [swapwarden-sweeper]
  matchConditions:
    - name: sweeper
      expression: request.userInfo.username == '{{ $sweeper }}'
  validations:
    - expression: "false"
      message: the sweeper may touch its own access only after the release has gone
      reason: Forbidden
{{- end }}
{{- range $policies }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "swapwarden.clusterMetadata" (list $ (print "swapwarden-" .)) | nindent 2 }}
spec:
  policyName: swapwarden-{{ . }}
  validationActions: [Deny]
  {{- if eq . "evictions" }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  matchResources:
    objectSelector:
      matchExpressions:
        - {key: swapwarden.io/evictor, operator: Exists}
  {{- end }}
{{- end }}
{{- end }}
