apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a leak is braked before the threshold, held there, and then evicted with its own grace
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 12Gi}
  leak: {request: 512Mi, ram: 1Gi, growth: 32Mi/s}
for: 60s
throughout: {level: none, braked: []}
steps:
  - for: 7s
    expect: {level: none, braked: [leak], reasons: {brakes: it may take what the node has room for}}
  - pods: {leak: {brakedAt: 3360Mi}}
    for: 7s
    throughout: {victim: none, braked: [leak]}
    expect: {level: soft, action: wait, reasons: {pressure: a brake holds the cause, brakes: no more room}}
  - for: 9s
    expect: {level: soft, victim: leak, braked: [leak]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a brake that does not hold leads to hard pressure at half the threshold
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 12Gi}
  leak: {request: 512Mi, ram: 2Gi, growth: 64Mi/s, brakedAt: 4Gi}
for: 22s
expect: {level: soft, action: wait}
steps:
  - for: 3s
    expect: {level: hard, victim: leak}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a leak whose eviction is refused stays the cause after its growth has aged out, and nobody goes for it
brake: {maxSeconds: 1200}
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 12Gi}
  leak: {request: 512Mi, ram: 2Gi, growth: 32Mi/s, brakedAt: 3360Mi, evictionRefused: true}
interval: 5s
for: 1m
steps:
  - pods: {index: {growth: 256Ki/s}}
    for: 2m
    throughout: {victim: none, braked: [leak], offenders: [leak]}
  - pods: {index: {growth: 0/s}}
    for: 16m
    throughout: {action: hold, braked: [leak], offenders: [leak]}
  - for: 2m
    throughout: {braked: [leak], capped: [leak]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a second leak goes while the first is held behind its budget
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 11Gi}
  held: {request: 512Mi, ram: 2Gi, growth: 32Mi/s, brakedAt: 3360Mi, evictionRefused: true}
  second: {request: 512Mi, ram: 1Gi}
for: 3m
steps:
  - pods: {second: {growth: 8Mi/s}}
    for: 30s
    throughout: {spared: [index]}
    expect: {level: hard, victim: second}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a start-up that fits is released once it has settled
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 12Gi}
  loader: {request: 512Mi, ram: 1Gi, growth: 100Mi/s}
for: 17s
throughout: {victim: none}
expect: {braked: [loader]}
steps:
  - pods: {loader: {growth: 0/s, brakedAt: 3328Mi}}
    for: 20s
    throughout: {level: none}
    expect: {braked: [], reasons: {brakes: it has settled}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that grows into its request is not braked
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 12Gi}
  loader: {request: 4Gi, ram: 1Gi, growth: 100Mi/s}
for: 22s
throughout: {braked: []}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a protected leak is not braked if the operator says so
brake: {protected: false}
protect: {pods: [keep]}
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 12Gi}
  leak: {request: 512Mi, ram: 2Gi, growth: 64Mi/s, labels: {keep: "yes"}}
for: 19s
expect: {braked: [], reasons: {brakes: brake.protected is off}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a protected leak is braked, and a critical one is not
protect: {pods: [keep]}
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 10Gi}
  leak: {request: 512Mi, ram: 2Gi, growth: 32Mi/s, labels: {keep: "yes"}}
  critical: {request: 512Mi, ram: 2Gi, growth: 32Mi/s, priority: 2000000000}
for: 19s
expect: {braked: [leak], reasons: {brakes: "it is never braked: critical priority"}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a thrasher is confined as soon as another pod stalls, and its victim is not
node: {ram: 8Gi, swap: 8Gi, available: 200Mi}
pods:
  thrasher: {request: 3Gi, ram: 5Gi, swap: 1500Mi, swapIn: 100Mi/s, ioStall: 30%}
  web: {request: 256Mi, ram: 1Gi, swap: 50Mi, swapLimit: 200Mi}
for: 3s
throughout: {braked: []}
steps:
  - pods: {web: {swapIn: 2Mi/s, ioStall: 20%}}
    for: 2s
    expect: {level: none, braked: [thrasher], reasons: {brakes: other pods wait}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod whose swap would fit reads it back with no brake
node: {ram: 8Gi, swap: 8Gi, available: 200Mi}
pods:
  reader: {request: 2Gi, ram: 3Gi, swap: 800Mi, swapIn: 50Mi/s, ioStall: 30%}
  idle: {request: 3Gi, ram: 3Gi, swap: 50Mi, swapIn: 2Mi/s, ioStall: 20%}
for: 10s
throughout: {braked: [], victim: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a leaking daemon is named and braked while the pods still have room
node: {ram: 16Gi, system: 1Gi, systemGrowth: 64Mi/s, daemon: fluentd.service}
pods:
  index: {request: 1Gi, ram: 12Gi}
for: 28s
expect: {level: none, braked: [system.slice/fluentd.service]}
steps:
  - node: {daemonBrakedAt: 3Gi}
    for: 10m
    throughout: {level: none, braked: [system.slice/fluentd.service]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a leaking kubelet is named, and never braked
node: {ram: 16Gi, system: 1Gi, systemGrowth: 64Mi/s, daemon: kubelet.service}
pods:
  index: {request: 1Gi, ram: 12Gi}
for: 42s
throughout: {braked: [], victim: none}
expect: {cause: system, reasons: {pressure: in system.slice/kubelet.service, brakes: the node depends on it}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: an agent that starts during a shortage keeps the brake that it finds, and brakes no steady pod
node: {ram: 8Gi, available: 490Mi}
pods:
  leak: {request: 256Mi, ram: 4Gi, growth: 1Mi/s, brakedAt: 3.8Gi, evictionRefused: true}
  steady: {request: 256Mi, ram: 3Gi}
for: 20s
throughout: {braked: [leak]}
expect: {spared: [steady]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that grows is held to its pace for two minutes at most, however long others stall
node: {ram: 64Gi, swap: 64Gi, available: 800Mi}
pods:
  loader: {request: 1Gi, ram: 8Gi, growth: 1Mi/s}
  web: {request: 32Gi, ram: 40Gi, swap: 8Gi}
for: 10m
steps:
  - pods: {web: {swapIn: 512Ki/s, ioStall: 20%}}
    node: {available: 800Mi}
    for: 2s
  - pods: {loader: {brakedAt: 9Gi}}
    for: 110s
    throughout: {braked: [loader]}
  - for: 15s
    expect: {level: none, braked: []}
