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
name: nothing is offloaded under pressure
offload: {pods: [metadata.namespace=default]}
settings: {soft-headroom: 99%, soft-grace-seconds: 600}
node: {ram: 16Gi, swap: 16Gi}
pods:
  app: {request: 1Gi, ram: 8Gi, swapLimit: 2Gi}
expect: {offloaded: [], reasons: {offload: the node is under pressure}}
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
