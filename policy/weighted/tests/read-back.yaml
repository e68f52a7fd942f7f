apiVersion: swapwarden.io/v1
kind: PolicyTest
name: one read-back is no thrashing however long, until more has come back than was in swap
node: {ram: 4Gi, swap: 4Gi, available: 100Mi}
pods:
  parked: {request: 1Gi, ram: 3Gi, swap: 1Gi, swapLimit: 3Gi, swapIn: 8Mi/s, memoryStall: 40%, ioStall: 50%}
for: 130s
throughout: {victim: none}
expect: {level: none, reasons: {pressure: so far it can be one read-back}}
steps:
  - for: 15s
    expect: {signal: thrashing, victim: parked, reasons: {pods: {parked: 1.1Gi read back where 1Gi would do once}}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: two read-backs some time apart do not add up
node: {ram: 4Gi, swap: 4Gi, available: 100Mi}
pods:
  parked: {request: 1Gi, ram: 3Gi, swap: 1Gi, swapLimit: 3Gi, swapIn: 40Mi/s, memoryStall: 40%}
for: 25s
steps:
  - pods: {parked: {swapIn: 0/s, memoryStall: 0%}}
    for: 15s
  - pods: {parked: {swapIn: 40Mi/s, memoryStall: 40%}}
    for: 25s
    throughout: {level: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a neighbour whose few hot pages are pushed out by a read-back does not make it thrashing
node: {ram: 4Gi, swap: 4Gi, available: 100Mi}
pods:
  parked: {request: 1Gi, ram: 2Gi, swap: 2Gi, swapLimit: 4Gi, swapIn: 30Mi/s, memoryStall: 40%}
  cache: {request: 256Mi, ram: 1Gi, swap: 20Mi, swapIn: 5Mi/s, memoryStall: 20%}
for: 60s
throughout: {level: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a few Mi/s with gigabytes available is none, at any stall
node: {ram: 64Gi, swap: 32Gi, available: 10Gi}
pods:
  database: {request: 48Gi, ram: 46Gi, swapLimit: 0}
  build: {request: 1Gi, ram: 6Gi, cache: 100Mi, cacheRefaults: 8Mi/s, memoryStall: 60%}
for: 2m
throughout: {level: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a full sidecar does not excuse a pod that thrashes its page cache
node: {ram: 8Gi}
pods:
  app:
    memoryStall: 60%
    containers:
      main: {request: 2Gi, ram: 7Gi, cache: 300Mi, cacheRefaults: 200Mi/s}
      proxy: {kind: sidecar, request: 32Mi, limit: 64Mi, ram: 61Mi}
for: 15s
expect: {signal: thrashing, victim: app}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a leak with no swap goes, and not the pod that it has squeezed into thrashing
node: {ram: 16Gi, swap: 16Gi}
pods:
  database: {request: 4Gi, ram: 8Gi, swap: 1Gi, swapLimit: 8Gi}
  leak: {ram: 5.5Gi, growth: 20Mi/s}
for: 90s
steps:
  - pods: {database: {swapIn: 200Mi/s, memoryStall: 40%}}
    for: 12s
    throughout: {spared: [database]}
    expect: {signal: thrashing, victim: leak}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that stalls at its own limit is told so
node: {ram: 8Gi}
pods:
  tiny: {limit: 20Mi, ram: 19Mi, memoryStall: 70%}
expect: {level: none, reasons: {pods: {tiny: stalls 70% at its own limit}}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that faults a little while it loads into swap can still read all of that back once
node: {ram: 4Gi, swap: 4Gi, available: 100Mi, swapOut: 40Mi/s}
pods:
  loader: {request: 1Gi, ram: 3Gi, swap: 64Mi, swapLimit: 3Gi, swapIn: 2Mi/s, memoryStall: 30%}
for: 5s
steps:
  - {pods: {loader: {swap: 300Mi}}, for: 5s}
  - {pods: {loader: {swap: 550Mi}}, for: 5s}
  - {pods: {loader: {swap: 800Mi}}, for: 5s}
  - pods: {loader: {swapIn: 30Mi/s}}
    for: 25s
    throughout: {victim: none}
  - for: 10s
    expect: {signal: thrashing, victim: loader}
