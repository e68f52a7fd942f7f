apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a leak with many threads gets past its brake, and goes before a large pod that creeps
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 12Gi, growth: 512Ki/s}
  leak: {request: 512Mi, ram: 1Gi}
for: 2m
steps:
  - pods: {leak: {growth: 64Mi/s}}
    for: 34s
    expect: {braked: [leak]}
  - pods: {leak: {growth: 40Mi/s, brakedAt: 3200Mi}}
    for: 1s
  - pods: {leak: {ram: 3400Mi}}
    expect: {spared: [index]}
  - pods: {leak: {ram: 3560Mi}}
    expect: {level: hard, victim: leak, offenders: [leak]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that creeps does not go for a leak that is held behind its budget
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 12Gi, growth: 512Ki/s}
  leak: {request: 512Mi, ram: 1Gi, evictionRefused: true}
for: 2m
steps:
  - pods: {leak: {growth: 64Mi/s}}
    for: 34s
  - pods: {leak: {brakedAt: 3270Mi}}
    for: 10m
    throughout: {spared: [index]}
    expect: {level: hard, action: hold}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a brake outlasts maxSeconds while its leak would exhaust the node
brake: {maxSeconds: 900}
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 12Gi}
  leak: {request: 512Mi, ram: 2Gi, growth: 32Mi/s, brakedAt: 3360Mi, evictionRefused: true}
for: 941s
expect: {braked: [leak], capped: [leak]}
steps:
  - pods: {leak: {brakedAt: null, growth: 32Mi/s}}
    for: 4s
    throughout: {action: hold, offenders: [leak]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a held leak that goes quiet stays the cause while the shortage lasts, and may breathe
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 12Gi}
  leak: {request: 512Mi, ram: 2Gi, growth: 32Mi/s, brakedAt: 3360Mi, evictionRefused: true}
for: 10m
steps:
  - pods: {leak: {growth: 0/s}}
    for: 3m
    throughout: {action: hold, offenders: [leak]}
    expect: {braked: [leak], reasons: {brakes: it has stopped growing}}
  - pods: {leak: {ram: 3370Mi}}
    expect: {reasons: {brakes: no more room}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod whose page cache runs into its brake is released, and is not blamed for a later leak
node: {ram: 16Gi}
pods:
  other: {request: 8Gi, ram: 8Gi}
  db: {request: 2Gi, ram: 4Gi, growth: 100Mi/s}
  leak: {request: 256Mi, ram: 300Mi}
for: 28s
expect: {braked: [db]}
steps:
  - pods: {db: {brakedAt: 7096Mi, growth: 0/s, cache: 200Mi, cacheRefaults: 40Mi/s, memoryStall: 15%}}
    for: 15m
    throughout: {level: none}
    expect: {braked: []}
  - pods: {leak: {growth: 4Mi/s}}
    for: 75s
    throughout: {spared: [db]}
    expect: {victim: leak}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that pages only because of its brake is not evicted for that
node: {ram: 8Gi, swap: 8Gi, available: 1500Mi}
pods:
  db: {request: 2Gi, ram: 4Gi, swap: 300Mi, swapIn: 60Mi/s, ioStall: 40%, brakedAt: 4Gi}
for: 2m
throughout: {level: none}
steps:
  - pods: {db: {brakedAt: null}}
    for: 40s
    expect: {signal: thrashing, victim: db}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a braked pod that would thrash without its brake too is evicted
node: {ram: 8Gi, swap: 8Gi, available: 600Mi}
pods:
  thrasher: {request: 3Gi, ram: 5Gi, swap: 1500Mi, swapIn: 100Mi/s, ioStall: 30%, brakedAt: 5Gi}
for: 40s
expect: {signal: thrashing, victim: thrasher}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a braked leak does not pass the blame to a system that creeps
node: {ram: 16Gi, system: 1Gi, systemGrowth: 2Mi/s}
pods:
  index: {request: 11Gi, ram: 11Gi}
  leak: {request: 512Mi, ram: 1Gi}
for: 8m
steps:
  - pods: {leak: {growth: 32Mi/s}}
    for: 46s
    expect: {braked: [leak]}
  - pods: {leak: {brakedAt: 2540Mi}}
    for: 1m
    expect: {cause: pods, victim: leak}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a very large pod would overshoot its brake by more than is left, so it goes as early as without one
settings: {hard-headroom: 512Mi}
node: {ram: 512Gi}
pods:
  index: {request: 400Gi, ram: 400Gi}
  leak: {request: 8Gi, ram: 91.5Gi, growth: 500Mi/s}
for: 36s
expect: {braked: [leak]}
steps:
  - pods: {leak: {brakedAt: 113920Mi}}
    for: 3s
    expect: {signal: exhaustion, victim: leak}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a daemon that has grown once is let go
node: {ram: 16Gi, system: 1200Mi, daemon: fluentd.service}
pods:
  index: {request: 14Gi, ram: 14000Mi}
for: 2m
steps:
  - node: {systemGrowth: 10Mi/s}
    for: 30s
    expect: {braked: [system.slice/fluentd.service]}
  - node: {daemonBrakedAt: 1200Mi, systemGrowth: 4Ki/s}
    for: 25s
    expect: {reasons: {brakes: it has stopped growing}}
  - node: {daemonBrakedAt: 1628Mi}
    for: 15s
    expect: {level: none, braked: []}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a brake that the node could do without ends after maxSeconds
brake: {maxSeconds: 60}
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 12Gi}
  cache: {request: 512Mi, ram: 3100Mi, growth: 1Mi/s, brakedAt: 3100Mi}
for: 50s
expect: {level: none, braked: [cache]}
steps:
  - for: 15s
    expect: {braked: [], reasons: {brakes: brake.maxSeconds}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: the cluster's store is never braked
node: {ram: 16Gi, system: 1Gi, systemGrowth: 64Mi/s, daemon: etcd.service}
pods:
  index: {request: 1Gi, ram: 12Gi}
for: 30s
expect: {braked: [], reasons: {brakes: the node depends on it}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a lesser pod's sudden peak does not make it go before the leak that is held
node: {ram: 16Gi}
pods:
  index: {request: 11Gi, ram: 11Gi}
  busy: {request: 512Mi, ram: 700Mi, priority: -10}
  leak: {request: 512Mi, ram: 1Gi, growth: 32Mi/s, brakedAt: 3600Mi}
for: 90s
throughout: {level: none}
steps:
  - pods: {busy: {growth: 100Mi/s}}
    for: 4s
    throughout: {spared: [busy]}
    expect: {level: hard, victim: leak}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a held leak goes at once if other pods would use up the time that its brake has bought
node: {ram: 16Gi}
pods:
  index: {request: 12Gi, ram: 11Gi}
  batch: {request: 2Gi, ram: 1Gi}
  leak: {request: 512Mi, ram: 1Gi, growth: 32Mi/s, brakedAt: 3360Mi}
for: 74s
expect: {level: soft, action: wait}
steps:
  - pods: {index: {growth: 60Mi/s}, batch: {growth: 60Mi/s}}
    for: 1s
    expect: {level: hard, victim: leak}
