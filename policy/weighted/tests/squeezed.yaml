# Pods that thrash because others have grown, and growth that is hard to see.
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that slow growth has left a little short is not taken to have woken
node: {ram: 16Gi, swap: 16Gi}
pods:
  index: {request: 9Gi, ram: 9Gi, swapLimit: 8Gi}
  small: {request: 200Mi, ram: 300Mi, swap: 90Mi, swapLimit: 1Gi, priority: -10}
  creeper: {request: 1Gi, ram: 5Gi, growth: 1Mi/s}
interval: 5s
for: 20m
steps:
  - pods: {creeper: {growth: 0/s}}
    for: 15m
  - pods: {small: {swapIn: 30Mi/s, ioStall: 50%}}
    for: 45s
    throughout: {spared: [small]}
    expect: {signal: thrashing, victim: creeper}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a squeezed pod lacks no more than was taken since it began to wait, so a lesser pod can make room
node: {ram: 16Gi, swap: 16Gi}
pods:
  index: {request: 10Gi, ram: 8Gi, swapLimit: 10Gi}
  batch: {request: 128Mi, ram: 1500Mi, swapLimit: 0, priority: -10}
  database: {request: 1Gi, limit: 9300Mi, ram: 6Gi, swapLimit: 0, priority: 1000}
for: 1m
steps:
  - pods: {database: {ram: 7Gi}, index: {ram: 7Gi, swap: 1Gi, swapIn: 1Mi/s}}
    for: 40s
  - pods: {database: {ram: 9Gi}, index: {ram: 5Gi, swap: 3Gi}}
    for: 40s
  - pods: {index: {swapIn: 300Mi/s, ioStall: 50%}}
    for: 15s
    throughout: {spared: [database]}
    expect: {signal: thrashing, victim: batch}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a daemon that leaks again after it was killed is the cause again
node: {ram: 16Gi, system: 1Gi, systemGrowth: 16Mi/s}
pods:
  index: {request: 1Gi, ram: 13Gi}
for: 110s
expect: {level: hard, cause: system}
steps:
  - node: {system: 1Gi}
    for: 108s
    throughout: {victim: none}
    expect: {level: hard, cause: system}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a slow leak is the cause of thrashing by a pod that has taken no RAM back
node: {ram: 16Gi, swap: 16Gi}
pods:
  index: {request: 6Gi, ram: 6Gi, swapLimit: 8Gi}
  cache: {request: 1Gi, ram: 3Gi, swap: 1Gi, swapLimit: 4Gi}
  leak: {request: 1Gi, ram: 3Gi, growth: 512Ki/s}
interval: 10s
for: 2h
steps:
  - pods: {cache: {swapIn: 100Mi/s, ioStall: 50%}}
    for: 80s
    throughout: {spared: [cache]}
    expect: {signal: thrashing, victim: leak}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: nobody goes for thrashing while the pods are giving memory back, for a minute at most
node: {ram: 16Gi, swap: 16Gi}
pods:
  index: {request: 10Gi, ram: 8Gi, swapLimit: 10Gi}
  batch: {request: 2Gi, ram: 1500Mi, swapLimit: 0}
  loader: {request: 1Gi, ram: 6Gi, swapLimit: 0}
for: 6m
steps:
  - pods: {loader: {ram: 9Gi}, index: {ram: 5Gi, swap: 3Gi, swapIn: 300Mi/s, ioStall: 50%}, batch: {growth: -2Mi/s}}
    for: 60s
    throughout: {victim: none}
    expect: {signal: thrashing, reasons: {pressure: the pods are giving memory back}}
  - for: 20s
    expect: {victim: loader}
