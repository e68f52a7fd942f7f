apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a protected leak is frozen and never capped, and is thawed when the node has room
protect: {pods: [keep]}
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 12Gi}
  leak: {request: 512Mi, ram: 2Gi, growth: 32Mi/s, labels: {keep: "yes"}}
for: 43s
throughout: {victim: none, frozen: []}
steps:
  - pods: {leak: {brakedAt: 3700Mi}}
    for: 9s
    throughout: {victim: none, capped: []}
    expect: {frozen: [leak]}
  - pods: {leak: {frozen: true, growth: 0/s}}
    for: 40m
    throughout: {victim: none, capped: [], frozen: [leak]}
  - pods: {leak: {terminating: true}}
    for: 5s
    throughout: {frozen: [leak]}
  - pods: {index: null}
    expect: {frozen: []}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a daemon is braked with room to spare, and capped only under pressure
node: {ram: 16Gi, system: 1Gi, systemGrowth: 32Mi/s, daemon: collector.service}
pods:
  index: {request: 1Gi, ram: 12Gi}
for: 70s
expect: {braked: [system.slice/collector.service], capped: []}
steps:
  - for: 14s
    throughout: {victim: none}
    expect: {capped: [system.slice/collector.service]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a daemon that brake.never names is left alone
brake: {never: [collector]}
node: {ram: 16Gi, system: 1Gi, systemGrowth: 32Mi/s, daemon: collector.service}
pods:
  index: {request: 1Gi, ram: 12Gi}
for: 84s
throughout: {braked: [], victim: none}
expect: {reasons: {brakes: brake.never names it}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a leak that can be evicted in time is never capped
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 12Gi}
  leak: {request: 512Mi, ram: 2Gi, growth: 32Mi/s, brakedAt: 3360Mi}
for: 60s
throughout: {capped: [], frozen: []}
expect: {victim: leak}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: leaks that outrun their evictions are frozen, and not killed
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 12Gi}
  one: {request: 512Mi, ram: 1Gi, growth: 32Mi/s}
  two: {request: 512Mi, ram: 1Gi, growth: 32Mi/s}
for: 27s
throughout: {capped: [], spared: [index]}
expect: {frozen: [one, two]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a protected pod that creeps is not frozen because a job has just given memory back
protect: {pods: [keep]}
node: {ram: 16Gi}
pods:
  job: {request: 1Gi, ram: 14Gi}
  logs: {request: 64Mi, ram: 300Mi, labels: {keep: "yes"}}
for: 1m
steps:
  - pods: {job: {ram: 9Gi}, other: {request: 2Gi, ram: 2Gi}, logs: {growth: 1Mi/s}}
    for: 2m
    throughout: {level: none, braked: []}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that was frozen beside the cause is thawed, though the shortage lasts
protect: {pods: [keep]}
node: {ram: 16Gi}
pods:
  index: {request: 12Gi, ram: 11Gi}
  cache: {request: 512Mi, ram: 1Gi}
  leak: {request: 512Mi, ram: 2Gi, growth: 32Mi/s, labels: {keep: "yes"}}
for: 50s
steps:
  - pods: {leak: {brakedAt: 3Gi, frozen: true, growth: 0/s}, cache: {brakedAt: 1Gi, frozen: true}}
    for: 3s
    expect: {level: hard, frozen: [leak]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a frozen cause is capped once the last of the headroom is going all the same
node: {ram: 16Gi}
pods:
  index: {request: 13Gi, ram: 12Gi}
  leak: {request: 512Mi, ram: 2Gi, growth: 32Mi/s}
for: 45s
steps:
  - pods: {leak: {ram: 3700Mi, brakedAt: 3500Mi, frozen: true, growth: 0/s}}
    for: 5s
    expect: {frozen: [leak], capped: []}
  - pods: {index: {growth: 40Mi/s}}
    for: 2s
    expect: {frozen: [leak], capped: [leak]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a node is not calm while it has room only because a pod is frozen
protect: {pods: [keep]}
node: {ram: 16Gi}
pods:
  index: {request: 12Gi, ram: 8Gi}
  leak: {request: 512Mi, ram: 3Gi, brakedAt: 3Gi, frozen: true, labels: {keep: "yes"}}
for: 2s
throughout: {level: soft, victim: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a replica that grew earlier is braked with those that are the cause now
node: {ram: 16Gi}
pods:
  index: {request: 12Gi, ram: 12Gi}
  one: {request: 256Mi, ram: 1Gi, owner: Deployment, ownerName: api}
  two: {request: 256Mi, ram: 1Gi, owner: Deployment, ownerName: api}
for: 10s
steps:
  - pods: {two: {ram: 1100Mi}}
    for: 60s
  - pods: {one: {growth: 20Mi/s}}
    for: 63s
    expect: {braked: [one, two], offenders: [one]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: an important pod is not capped while the pod that makes room for it is leaving
node: {ram: 16Gi}
pods:
  index: {request: 11Gi, ram: 10Gi}
  batch: {request: 128Mi, ram: 2Gi, priority: -10}
  database: {request: 512Mi, limit: 4Gi, ram: 2Gi, growth: 32Mi/s, priority: 1000}
for: 42s
expect: {victim: batch}
steps:
  - pods:
      batch: {terminating: true}
      database: {growth: 0/s, frozen: true, brakedAt: 3000Mi}
      index: {growth: 100Mi/s}
    for: 4s
    throughout: {capped: []}
    expect: {frozen: [database]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: several bursts are frozen while the room would still outlast a restart of the agent
node: {ram: 64Gi}
pods:
  index: {request: 1Gi, ram: 40Gi}
  one: &burst {request: 512Mi, ram: 1Gi, growth: 256Mi/s}
  two: *burst
  three: *burst
  four: *burst
for: 16s
throughout: {victim: none}
expect: {frozen: [one, two, three, four]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that takes much in its first second is braked at once, even beside a far larger cause
node: {ram: 64Gi}
pods:
  index: {request: 1Gi, ram: 14Gi}
  leak: {request: 1Gi, ram: 1Gi, growth: 400Mi/s}
for: 105s
steps:
  - pods: {newcomer: {request: 64Mi, ram: 3Gi}}
    expect: {braked: [leak, newcomer]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a replica that grows by fits is braked with those that grow now
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 11Gi}
  web-a: &web {request: 256Mi, ram: 1Gi, owner: Deployment, ownerName: web}
  web-b: *web
for: 1m
steps:
  - {pods: {web-b: {ram: 2Gi}}, for: 5m}
  - pods: {web-a: {growth: 32Mi/s}}
    for: 37s
    expect: {level: none, braked: [web-a, web-b]}
