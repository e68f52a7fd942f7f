apiVersion: swapwarden.io/v1
kind: PolicyTest
name: only chosen pods that may swap are offloaded
offload: {pods: [metadata.namespace=lab]}
node: {ram: 16Gi, swap: 16Gi}
pods:
  lab/idle: {request: 1Gi, ram: 2Gi, swapLimit: 2Gi}
  lab/shy: {request: 1Gi, ram: 2Gi, swapLimit: 2Gi, annotations: {swapwarden.io/swap: disabled}}
  lab/spent: {request: 1Gi, ram: 2Gi, swap: 1Gi, swapLimit: 1Gi}
  lab/young: {request: 1Gi, ram: 2Gi, swapLimit: 2Gi, age: 5s}
  web: {request: 1Gi, ram: 2Gi, swapLimit: 2Gi}
expect: {offloaded: [lab/idle], full: false}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: steps double only once they have been taken, and stop at once when the pod reads back
offload: {pods: [metadata.namespace=default]}
node: {ram: 16Gi, swap: 16Gi}
pods:
  app: {request: 1Gi, ram: 1000Mi, swapLimit: 2Gi}
interval: 5s
for: 10s
throughout: {reasons: {offload: so 2% of its memory goes}}
steps:
  - pods: {app: {ram: 980Mi, swap: 20Mi}}
    expect: {reasons: {offload: so 4% of its memory goes}}
  - pods: {app: {swapIn: 1Mi/s, ioStall: 10%}}
    expect: {offloaded: [], reasons: {offload: left alone for 100 s}}
  - pods: {app: {swapIn: 0/s, ioStall: 0%}}
    for: 95s
    throughout: {offloaded: [], level: none}
  - for: 10s
    expect: {offloaded: [app], reasons: {offload: so 2% of its memory goes}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: under pressure, only idle pods are offloaded
offload: {pods: [metadata.namespace=default]}
settings: {soft-headroom: 99%, soft-grace-seconds: 600}
node: {ram: 16Gi, swap: 16Gi}
pods:
  app: {request: 1Gi, ram: 8Gi, swapLimit: 2Gi}
  idle: {request: 1Gi, ram: 1Gi, swapLimit: 2Gi, idle: 5m}
expect: {offloaded: [idle], reasons: {offload: the node is under pressure}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: the cap on writes stops it
offload: {pods: [metadata.namespace=default], maxPerDay: 0}
node: {ram: 16Gi, swap: 16Gi}
pods:
  app: {request: 1Gi, ram: 8Gi, swapLimit: 2Gi}
expect: {offloaded: [], reasons: {offload: offload.maxPerDay is used up}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: RAM that is full of cold memory is no reason to stop, hot memory is, and the taint does not flap
offload: {pods: [metadata.namespace=default]}
node: {ram: 16Gi, swap: 32Gi}
pods:
  app: {request: 1Gi, ram: 14Gi, swap: 1Gi, swapLimit: 16Gi}
interval: 5s
for: 10s
throughout: {full: false}
steps:
  - pods: {app: {swapIn: 1Mi/s, ioStall: 1%}}
    expect: {full: true, level: none}
  - pods: {app: {ram: 13Gi}}
    for: 5m
    throughout: {full: true}
  - pods: {app: {ram: 12Gi}}
    for: 55s
    throughout: {full: true}
  - for: 10s
    expect: {full: false}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: full swap stops arrivals early, but not while most of RAM is free
offload: {pods: [metadata.namespace=default]}
node: {ram: 16Gi, swap: 2Gi}
pods:
  app: {request: 1Gi, ram: 4Gi, swap: 2Gi, swapLimit: 16Gi}
interval: 5s
expect: {full: false}
steps:
  - pods: {app: {ram: 12Gi}}
    for: 10s
    expect: {full: true, level: none, reasons: {offload: of swap is left}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: the longest idle go first, as far as the reserve needs, and a pod between clicks stays
offload: {pods: [metadata.namespace=default]}
node: {ram: 2Gi, swap: 8Gi, available: 300Mi}
pods:
  clicking: {request: 200Mi, ram: 150Mi, swapLimit: 200Mi, idle: 20s}
  day: {request: 200Mi, ram: 60Mi, swapLimit: 200Mi, idle: 24h}
  hour: {request: 200Mi, ram: 150Mi, swapLimit: 200Mi, idle: 1h}
  working: {request: 200Mi, ram: 150Mi, swapLimit: 200Mi, idle: 0s}
interval: 5s
expect: {offloaded: [day, hour], reasons: {offload: the reserve lacks 50Mi}}
steps:
  - pods: {day: {ram: 1Mi, swap: 59Mi}, hour: {ram: 1Mi, swap: 149Mi}}
    expect: {offloaded: []}
  - node: {available: 100Mi}
    expect: {offloaded: [clicking]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: with RAM to spare, only three pods are pushed out to measure them
offload: {pods: [metadata.namespace=default]}
node: {ram: 16Gi, swap: 16Gi}
pods:
  a: {request: 1Gi, ram: 1Gi, swapLimit: 1Gi, idle: 1h}
  b: {request: 1Gi, ram: 1Gi, swapLimit: 1Gi, idle: 2h}
  c: {request: 1Gi, ram: 1Gi, swapLimit: 1Gi, idle: 3h}
  d: {request: 1Gi, ram: 1Gi, swapLimit: 1Gi, idle: 4h}
interval: 5s
expect: {offloaded: [b, c, d]}
steps:
  - pods: {b: {ram: 3Mi, swap: 1Gi}, c: {ram: 3Mi, swap: 1Gi}, d: {ram: 3Mi, swap: 1Gi}}
    for: 30m
    throughout: {offloaded: []}
  # What was found of its first container says nothing of the next, which is measured when the hour is up.
  - pods: {a: null, d: {ram: 1Gi, swap: 0, restarts: 1}}
    for: 30m5s
    expect: {offloaded: [d]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: steps that put nothing in swap stop for a while, and the next pod gives instead
offload: {pods: [metadata.namespace=default]}
node: {ram: 2Gi, swap: 8Gi, available: 300Mi}
pods:
  next: {request: 200Mi, ram: 200Mi, swapLimit: 200Mi, idle: 1h}
  stuck: {request: 200Mi, ram: 200Mi, swapLimit: 200Mi, idle: 2h}
interval: 5s
for: 20s
expect: {offloaded: [next], reasons: {offload: put nothing in swap}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: once the day's writes are spent, a node full of hot memory is full
offload: {pods: [metadata.namespace=default], maxPerDay: 0}
node: {ram: 16Gi, swap: 32Gi}
pods:
  app: {request: 1Gi, ram: 14Gi, swapLimit: 16Gi, idle: 0s}
interval: 5s
for: 2m
expect: {full: true}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod whose idleness a new agent does not know yet is not taken for one that is never idle
offload: {pods: [metadata.namespace=default]}
node: {ram: 2Gi, swap: 8Gi, available: 300Mi}
pods:
  working: {request: 200Mi, ram: 150Mi, swapLimit: 200Mi}
interval: 5s
steps:
  - pods: {working: {idle: 0s}}
    for: 30s
    throughout: {offloaded: []}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a large pod whose steps fail does not keep the next from its turn, however much the reserve lacks
offload: {pods: [metadata.namespace=default]}
node: {ram: 8Gi, swap: 16Gi, available: 100Mi}
pods:
  next: {request: 1Gi, ram: 500Mi, swapLimit: 1Gi, idle: 1h}
  stuck: {request: 1Gi, ram: 500Mi, swapLimit: 1Gi, idle: 2h}
interval: 5s
for: 20s
expect: {offloaded: [next]}
