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
  name: swapwarden-observe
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
kind: ConfigMap
metadata:
  namespace: "swapwarden"
  name: swapwarden
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
data:
  observe.yaml: |
    apiVersion: swapwarden.io/v1
    mode: observe
    taint:
      key: status-taint.cluster-autoscaler.kubernetes.io/swapwarden-pressure
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: swapwarden-observe
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [swapwarden-configz], verbs: [create]}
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
kind: ClusterRoleBinding
metadata:
  name: swapwarden-observe
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: swapwarden-observe}
subjects:
  - {kind: ServiceAccount, name: swapwarden-observe, namespace: "swapwarden"}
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
apiVersion: apps/v1
kind: DaemonSet
metadata:
  namespace: "swapwarden"
  name: swapwarden-observe
  labels:
    app.kubernetes.io/part-of: swapwarden
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: observe
      app.kubernetes.io/name: swapwarden
  updateStrategy:
    rollingUpdate: {maxUnavailable: "10%"}
  template:
    metadata:
      labels:
        app.kubernetes.io/component: observe
        app.kubernetes.io/name: swapwarden
        app.kubernetes.io/part-of: swapwarden
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: swapwarden-observe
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
            - --config=/etc/swapwarden/observe.yaml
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
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: recordings, mountPath: /recordings}
      volumes:
        - {name: config, configMap: {name: swapwarden}}
        - {name: cache, emptyDir: {}}
        - {"hostPath":{"path":"/var/lib/swapwarden/history","type":"DirectoryOrCreate"},"name":"history"}
        - {name: proc, hostPath: {path: /proc, type: Directory}}
        - {name: nothing, emptyDir: {}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {"hostPath":{"path":"/var/lib/swapwarden/recordings","type":"DirectoryOrCreate"},"name":"recordings"}
