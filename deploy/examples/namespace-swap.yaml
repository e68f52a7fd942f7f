# Gives new pods the swapwarden.io/swap annotation from their namespace's label of that name.
#   disabled  always: no pod there gets swap
#   enabled   a default: a pod can still opt out
# On Kubernetes 1.34 and 1.35 the API server needs --feature-gates=MutatingAdmissionPolicy=true and
# --runtime-config=admissionregistration.k8s.io/v1beta1. From 1.36, write v1 for v1beta1.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: namespace-swap
spec:
  reinvocationPolicy: IfNeeded
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: swapwarden.io/swap, operator: In, values: [enabled, disabled]}
    resourceRules:
      # On UPDATE too, or a pod could opt in afterwards.
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  variables:
    - name: choice
      expression: namespaceObject.metadata.labels['swapwarden.io/swap']
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{metadata: Object.metadata{annotations: {
            'swapwarden.io/swap': variables.choice == 'disabled' ? 'disabled' :
              string(object.metadata.?annotations[?'swapwarden.io/swap'].orValue('enabled'))
          }}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: namespace-swap
spec:
  policyName: namespace-swap
