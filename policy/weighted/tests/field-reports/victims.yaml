apiVersion: swapwarden.io/v1
kind: PolicyTest
name: the small disposable offender goes, and the static pod never (siderolabs/talos#13329)
node: {ram: 9Gi}
pods:
  kube-system/kube-apiserver: {request: 512Mi, ram: 4Gi, static: true}
  important: {request: 512Mi, ram: 3Gi, priority: 1000}
  disposable: {request: 256Mi, ram: 1.5Gi}
expect: {level: hard, victim: disposable, spared: [kube-system/kube-apiserver, important]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: an empty cgroup is skipped (siderolabs/talos#12077)
node: {ram: 8Gi, available: 200Mi}
pods:
  deleted: {request: 128Mi, shmem: 2Gi, hasProcesses: false, priority: -1}
  grower: {request: 1Gi, ram: 3Gi}
  web: {request: 3Gi, ram: 2.5Gi}
expect: {order: [deleted, grower], victim: grower}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: stall from before an eviction takes no second pod (systemd/systemd#23755)
node: {ram: 8Gi, swap: 8Gi, available: 1Gi}
pods:
  thrasher: {request: 2Gi, ram: 3Gi, swap: 1Gi, swapIn: 100Mi/s, memoryStall: 40%}
  neighbour: {request: 2Gi, ram: 3.5Gi, swap: 1Gi, swapIn: 5Mi/s, memoryStall: 40%, priority: 1}
for: 12s
expect: {signal: thrashing, victim: thrasher}
steps:
  - evicted: thrasher
    pods: {neighbour: {swapIn: 0/s, memoryStall: 0%}}
    for: 30s
    throughout: {level: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: the pod at the top of the list is the one that goes (systemd/systemd#32687)
node: {ram: 45G, swap: 2G, swapUsed: 2G, available: 300M}
pods:
  builder: {request: 4G, ram: 43.3G, memoryStall: 86%}
  resolver: {ram: 20M, memoryStall: 90%, priority: -1}
expect: {order: [builder, resolver], offenders: [builder], victim: builder}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a budget's refusal takes no other pod (koordinator-sh/koordinator#1757)
node: {ram: 8Gi}
pods:
  offender: {request: 1Gi, ram: 5.6Gi, evictionRefused: true}
  web: {request: 2Gi, ram: 2Gi}
for: 10s
throughout: {level: hard, action: hold, reasons: {action: a disruption budget refused}}
