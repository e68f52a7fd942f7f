# Written from the chart by make manifests.
---
apiVersion: v1
kind: ResourceQuota
metadata:
  namespace: "swapwarden"
  name: swapwarden
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
spec:
  # It is there to admit the class, not to limit it.
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: ["system-node-critical"]}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "swapwarden"
  name: swapwarden-enforce
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "swapwarden"
  name: swapwarden-configz
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "swapwarden"
  name: swapwarden-sweeper
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
    swapwarden.io/deleted-by: sweeper
  annotations: {helm.sh/resource-policy: keep}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: "swapwarden"
  name: swapwarden
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
data:
  enforce.yaml: |
    apiVersion: swapwarden.io/v1
    eviction:
      bypassBudgets: false
      killWhenApiUnreachable: false
    mode: enforce
    taint:
      key: status-taint.cluster-autoscaler.kubernetes.io/swapwarden-pressure
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: swapwarden-enforce
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [swapwarden-configz], verbs: [create]}
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [swapwarden-enforce], verbs: [get]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: swapwarden-configz
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [""], resources: [nodes/configz], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: swapwarden-sweeper
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
    swapwarden.io/deleted-by: sweeper
  annotations: {helm.sh/resource-policy: keep}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [swapwarden-sweeper], verbs: [get]}
  # Some clusters let only those who may delete an object give it an owner.
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [swapwarden-sweeper], verbs: [patch, delete]}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [swapwarden-sweeper]
    verbs: [patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [swapwarden-sweeper]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: swapwarden-enforce
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: swapwarden-enforce}
subjects:
  - {kind: ServiceAccount, name: swapwarden-enforce, namespace: "swapwarden"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: swapwarden-configz
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: swapwarden-configz}
subjects:
  - {kind: ServiceAccount, name: swapwarden-configz, namespace: "swapwarden"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: swapwarden-sweeper
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
    swapwarden.io/deleted-by: sweeper
  annotations: {helm.sh/resource-policy: keep}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: swapwarden-sweeper}
subjects:
  - {kind: ServiceAccount, name: swapwarden-sweeper, namespace: "swapwarden"}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  namespace: "swapwarden"
  name: swapwarden-enforce
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: enforce
      app.kubernetes.io/name: swapwarden
  updateStrategy:
    rollingUpdate: {maxUnavailable: "10%"}
  template:
    metadata:
      labels:
        app.kubernetes.io/component: enforce
        app.kubernetes.io/name: swapwarden
        app.kubernetes.io/part-of: swapwarden
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: swapwarden-enforce
      enableServiceLinks: false
      priorityClassName: "system-node-critical"
      tolerations:
        - {key: "swapwarden.io/memory-pressure", operator: Exists}
        - {key: "status-taint.cluster-autoscaler.kubernetes.io/swapwarden-full", operator: Exists}
        - {key: "status-taint.cluster-autoscaler.kubernetes.io/swapwarden-pressure", operator: Exists}
        - {key: node.kubernetes.io/memory-pressure, operator: Exists}
        - {key: node.kubernetes.io/disk-pressure, operator: Exists}
        - {key: node.kubernetes.io/pid-pressure, operator: Exists}
        - {"operator":"Exists"}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {"key":"node-role.kubernetes.io/control-plane","operator":"DoesNotExist"}
                  - {"key":"kubernetes.io/os","operator":"In","values":["linux"]}
      containers:
        - name: agent
          image: "localhost/swapwarden:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - agent
            - --config=/etc/swapwarden/enforce.yaml
            - --root=/host
            - --listen=:9735
            - --state-dir=/history
            - --ask-kubelet
            - --kubelet-reader=swapwarden/swapwarden-configz
            - --recordings=/recordings
            - --recordings-limit=64Mi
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
            limits:
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 96Mi
          securityContext:
            # Only root is given capabilities. With a group of its own, it cannot enter other
            # processes through /host/proc.
            runAsUser: 0
            runAsGroup: 9735
            capabilities: {drop: [ALL], add: [IPC_LOCK, SYS_NICE, SYS_RESOURCE]}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/swapwarden, readOnly: true}
            # Compiled policies, so that a restarted agent decides at once.
            - {name: cache, mountPath: /cache}
            - {name: history, mountPath: /history}
            - {name: proc, mountPath: /host/proc, readOnly: true}
            # readOnly does not reach the mounts below a hostPath, so this covers binfmt_misc.
            - {name: nothing, mountPath: /host/proc/sys/fs, readOnly: true}
            # In the image, /host/sys is a link to the container's own read-only /sys.
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: false}
            - {name: recordings, mountPath: /recordings}
      volumes:
        - {name: config, configMap: {name: swapwarden}}
        - {name: cache, emptyDir: {}}
        - {"hostPath":{"path":"/var/lib/swapwarden/history","type":"DirectoryOrCreate"},"name":"history"}
        - {name: proc, hostPath: {path: /proc, type: Directory}}
        - {name: nothing, emptyDir: {}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {"hostPath":{"path":"/var/lib/swapwarden/recordings","type":"DirectoryOrCreate"},"name":"recordings"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "swapwarden"
  name: swapwarden-sweeper
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: swapwarden-sweeper}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: swapwarden-sweeper
        app.kubernetes.io/part-of: swapwarden
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: swapwarden-sweeper
      enableServiceLinks: false
      priorityClassName: "system-node-critical"
      tolerations:
        - {"key":"swapwarden.io/memory-pressure","operator":"Exists"}
        - {"key":"status-taint.cluster-autoscaler.kubernetes.io/swapwarden-full","operator":"Exists"}
        - {"key":"status-taint.cluster-autoscaler.kubernetes.io/swapwarden-pressure","operator":"Exists"}
        - {"key":"node.kubernetes.io/memory-pressure","operator":"Exists"}
        - {"key":"node.kubernetes.io/disk-pressure","operator":"Exists"}
        - {"key":"node.kubernetes.io/pid-pressure","operator":"Exists"}
        - {"effect":"NoSchedule","operator":"Exists"}
      nodeSelector: {"kubernetes.io/os":"linux"}
      terminationGracePeriodSeconds: 120
      containers:
        - name: sweeper
          image: "localhost/swapwarden:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [agent, sweeper, --agent-namespace=swapwarden]
          resources:
            requests: {cpu: 1m, memory: 16Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 9735
            runAsGroup: 9735
            capabilities: {drop: [ALL]}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: swapwarden-nodes
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: swapwarden
      expression: request.userInfo.username in ['system:serviceaccount:swapwarden:swapwarden-enforce', 'system:serviceaccount:swapwarden:swapwarden-sweeper']
  variables:
    - name: isAgent
      expression: request.userInfo.username == 'system:serviceaccount:swapwarden:swapwarden-enforce'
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
    - expression: "!variables.isAgent || object.metadata.name == request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')"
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
          (variables.isAgent && taint.effect == 'NoSchedule' && taint.key in ["swapwarden.io/memory-pressure","status-taint.cluster-autoscaler.kubernetes.io/swapwarden-full","status-taint.cluster-autoscaler.kubernetes.io/swapwarden-pressure"]))
      message: only an agent may add a taint, and only the NoSchedule taint of its config
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: swapwarden-pods
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE, UPDATE], resources: [pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/status]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:swapwarden:swapwarden-enforce'
  validations:
    - expression: "request.operation != 'DELETE' || has(oldObject.spec.nodeName) && oldObject.spec.nodeName == request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')"
      message: an agent may delete only pods of its own node
      reason: Forbidden
    - expression: >-
        request.operation != 'UPDATE' || request.?subResource.orValue('') != 'status' ||
        (oldObject.spec.?nodeName.orValue('') == request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('') && has(oldObject.spec.nodeName) &&
        ['metadata', 'status'].all(part, [dyn(object)[part], dyn(oldObject)[part]].all(fields, fields.all(field,
          field in ['managedFields', 'conditions'] || dyn(object)[part][?field] == dyn(oldObject)[part][?field]))) &&
        object.status.?conditions.orValue([]).filter(one, one.type != 'DisruptionTarget') ==
        oldObject.status.?conditions.orValue([]).filter(one, one.type != 'DisruptionTarget'))
      message: an agent may only mark pods of its own node as disrupted
      reason: Forbidden
    - expression: >-
        request.operation != 'UPDATE' || request.?subResource.orValue('') != '' ||
        (oldObject.spec.?nodeName.orValue('') == request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('') && has(oldObject.spec.nodeName) &&
        ['metadata', 'spec'].all(part, [dyn(object)[part], dyn(oldObject)[part]].all(fields, fields.all(field,
          field in ['managedFields', 'generation', 'tolerations'] || dyn(object)[part][?field] == dyn(oldObject)[part][?field]))) &&
        object.spec.?tolerations.orValue([]).all(one, one in oldObject.spec.?tolerations.orValue([]) ||
          (one.?key.orValue('') in ["swapwarden.io/memory-pressure","status-taint.cluster-autoscaler.kubernetes.io/swapwarden-full","status-taint.cluster-autoscaler.kubernetes.io/swapwarden-pressure"] && one.?effect.orValue('') == 'NoSchedule')))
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
  name: swapwarden-evictions
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
spec:
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
    - name: agent-and-victim
      expression: request.userInfo.username == 'system:serviceaccount:swapwarden:swapwarden-enforce' && params.metadata.name == request.name
  validations:
    - expression: "has(params.spec.nodeName) && params.spec.nodeName == request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')"
      message: an agent may evict only pods of its own node
      reason: Forbidden
---
# Helm deletes this with the sweeper's Deployment, which is when the sweeper needs these rights.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: swapwarden-sweeper
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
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
      expression: request.userInfo.username == 'system:serviceaccount:swapwarden:swapwarden-sweeper'
  validations:
    - expression: "false"
      message: the sweeper may touch its own access only after the release has gone
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: swapwarden-nodes
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: swapwarden-nodes
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: swapwarden-pods
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: swapwarden-pods
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: swapwarden-evictions
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: swapwarden-evictions
  validationActions: [Deny]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  matchResources:
    objectSelector:
      matchExpressions:
        - {key: swapwarden.io/evictor, operator: Exists}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: swapwarden-sweeper
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: swapwarden-sweeper
  validationActions: [Deny]
