apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a leak goes, and not a larger steady pod of the same priority
node: {ram: 64Gi, swap: 32Gi}
pods:
  index: {request: 8Gi, ram: 38Gi, swapLimit: 0}
  web: {request: 16Gi, ram: 16Gi, swapLimit: 0}
  leak: {request: 1Gi, ram: 8Gi, growth: 20Mi/s, swapLimit: 0}
for: 70s
throughout: {spared: [index, web]}
expect:
  victim: leak
  reasons:
    pods:
      leak: "with 100% of the growth (1.4Gi in 70 s, and rising)"
      index: 30Gi over request, but not the cause
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a leak too slow to show in a rate is found over an hour
node: {ram: 64Gi}
pods:
  index: {request: 8Gi, ram: 60Gi}
  leak: {request: 1Gi, ram: 2.5Gi, growth: 256Ki/s}
interval: 30s
for: 1h
throughout: {spared: [index]}
expect: {victim: leak}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that still grows goes before a larger one that has finished loading
node: {ram: 16Gi}
pods:
  loader: {request: 1Gi, ram: 1Gi, growth: 200Mi/s}
  leak: {request: 512Mi, ram: 1Gi}
for: 64s
steps:
  - pods: {loader: {growth: 0/s}}
    for: 20s
  - pods: {leak: {growth: 20Mi/s}}
    for: 50s
    throughout: {spared: [loader]}
    expect: {victim: leak}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: with nothing growing, a pod that has just grown goes before a steady one
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 12Gi}
  loader: {request: 1Gi, ram: 1Gi, growth: 100Mi/s}
for: 20s
steps:
  - pods: {loader: {growth: 0/s}}
    for: 1m
    throughout: {level: none}
  - node: {available: 500Mi}
    expect: {victim: loader, reasons: {pods: {loader: 100% of the growth}}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a slow grower of lower priority does not go for a fast one
node: {ram: 16Gi}
pods:
  warming: {request: 512Mi, ram: 1Gi, growth: 10Mi/s}
  leak: {request: 1Gi, ram: 12Gi, growth: 40Mi/s, priority: 1000}
for: 50s
throughout: {spared: [warming]}
expect: {victim: leak}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: growth into a request costs one pod that is over its own, and that is large enough
node: {ram: 16Gi}
pods:
  starting: {request: 8Gi, ram: 5Gi, growth: 50Mi/s}
  small: {request: 64Mi, ram: 1200Mi, priority: -10}
  large: {request: 4Gi, ram: 8Gi}
for: 25s
throughout: {spared: [starting, small]}
expect: {victim: large, reasons: {pods: {large: no pod has grown past its request in 25 s of watching}}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: nobody goes while a pod is about to show whether it stops at its request
node: {ram: 16Gi}
pods:
  index: {request: 1Gi, ram: 10Gi}
  leak: {request: 5.35Gi, ram: 5Gi, growth: 10Mi/s}
for: 30s
throughout: {victim: none}
expect: {level: soft, action: wait, reasons: {pressure: the cause is not known yet}}
steps:
  - for: 8s
    throughout: {spared: [index]}
    expect: {victim: leak}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a daemon's slow leak is not laid on pods with loose requests, even once it pauses
node: {ram: 64Gi, system: 1Gi, systemGrowth: 2Mi/s}
pods:
  index: {request: 8Gi, ram: 61Gi}
interval: 10s
for: 14m
throughout: {victim: none}
expect: {level: hard, cause: system}
steps:
  - node: {systemGrowth: 0/s}
    for: 2m
    throughout: {cause: system, victim: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a start-up that fits is left alone
node: {ram: 2Gi, system: 400Mi}
pods:
  web: {request: 256Mi, ram: 300Mi}
  loader: {request: 128Mi, ram: 10Mi, growth: 150Mi/s}
for: 6s
throughout: {level: none}
steps:
  - pods: {loader: {growth: 0/s}}
    for: 30s
    throughout: {level: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: where evictions are slow, the same start-up cannot be waited for
node: {ram: 2Gi, system: 400Mi, evictionTime: 5s}
pods:
  web: {request: 256Mi, ram: 300Mi}
  loader: {request: 128Mi, ram: 10Mi, growth: 150Mi/s}
for: 4s
expect: {signal: exhaustion, victim: loader, reasons: {pressure: an eviction can take 5 s}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: cached names and inodes are neither held nor growth
node: {ram: 8Gi}
pods:
  indexer: {request: 512Mi, ram: 200Mi}
  web: {request: 512Mi, ram: 400Mi}
steps:
  - pods: {indexer: {slab: 7.2Gi}}
    for: 5s
    throughout: {level: none, offenders: []}
