# Ups and downs that look like growth, and growth that has ended.
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a new agent does not charge a rise that it has seen a pod give back
node: {ram: 16Gi}
pods:
  heap: {request: 1Gi, ram: 5Gi, priority: -10}
  loader: {request: 256Mi, ram: 1Gi}
  rest: {request: 8Gi, ram: 8Gi}
for: 10s
steps:
  - {pods: {loader: {ram: 1500Mi}}, for: 20s}
  - {pods: {heap: {ram: 6Gi}}, for: 20s}
  - {pods: {heap: {ram: 5Gi}}, for: 20s}
  - {pods: {heap: {ram: 6Gi}, rest: {ram: 7900Mi}}, for: 10s}
  - pods: {rest: {ram: 8300Mi}}
    for: 3s
    throughout: {spared: [heap]}
    expect: {victim: loader}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a neighbour's first rise is no cause beside a far larger load just before
node: {ram: 64Gi}
pods:
  heap: {request: 1Gi, ram: 20Gi, priority: -10}
  loader: {request: 1Gi, ram: 1Gi}
  rest: {request: 24Gi, ram: 24Gi}
for: 20s
steps:
  - {pods: {loader: {ram: 18Gi}}, for: 60s}
  - pods: {heap: {growth: 100Mi/s}}
    for: 11s
    throughout: {spared: [heap]}
  - pods: {heap: {growth: 0/s}, rest: {ram: 24900Mi}}
    for: 2s
    throughout: {spared: [heap]}
    expect: {victim: loader}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a load is no cause if many small ones have taken the last of the room since
node: {ram: 16Gi}
pods:
  loader: {request: 64Mi, ram: 100Mi, priority: -10}
  rest: {request: 15Gi, ram: 14200Mi}
  a: &small {request: 64Mi, ram: 100Mi}
  b: *small
  c: *small
  d: *small
  e: *small
  f: *small
interval: 2s
for: 10m
steps:
  - {pods: {loader: {ram: 500Mi}}, for: 5m}
  - {pods: {a: &grown {ram: 170Mi}, b: *grown}, for: 1m}
  - {pods: {c: *grown, d: *grown}, for: 1m}
  - pods: {e: *grown, f: *grown}
    for: 10s
    throughout: {spared: [loader]}
    expect: {action: evict}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a new agent watches thrashing that only a neighbour's first rise explains
node: {ram: 32Gi, swap: 32Gi}
pods:
  heap: {request: 1Gi, ram: 15Gi, swapLimit: 0, priority: -10}
  parked: {request: 4Gi, ram: 16Gi, swap: 6Gi, swapLimit: 16Gi}
for: 20s
steps:
  - pods: {heap: {ram: 16Gi}, parked: {ram: 15360Mi, swap: 7Gi, swapIn: 500Mi/s, ioStall: 50%}}
    for: 2m
    throughout: {victim: none}
    expect: {signal: thrashing, reasons: {pressure: the cause is not known yet}}
  - pods: {heap: {ram: 15Gi}, parked: {ram: 16Gi, swap: 6Gi}}
    for: 5s
    throughout: {spared: [heap]}
    expect: {victim: parked}
