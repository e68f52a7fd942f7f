apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a steady pod does not go for an important leak that has taken more than it would free
node: {ram: 16Gi}
pods:
  steady: {request: 1Gi, ram: 4Gi}
  leak: {request: 1Gi, ram: 10Gi, growth: 40Mi/s, priority: 1000}
for: 35s
throughout: {spared: [steady]}
expect: {victim: leak}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: with strict priority it does
settings: {priority: strict}
node: {ram: 16Gi}
pods:
  steady: {request: 1Gi, ram: 4Gi}
  leak: {request: 1Gi, ram: 10Gi, growth: 40Mi/s, priority: 1000}
for: 35s
expect: {victim: steady, offenders: [steady, leak]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a batch pod goes if it frees more than the important pod's limit still allows
node: {ram: 16Gi}
pods:
  batch: {request: 1Gi, ram: 3Gi}
  tiny: {request: 64Mi, ram: 512Mi, priority: -10}
  database: {request: 4Gi, limit: 13Gi, ram: 10.5Gi, growth: 40Mi/s, priority: 1000}
for: 35s
throughout: {spared: [database, tiny]}
expect:
  victim: batch
  reasons: {pods: {batch: "its going frees 3Gi for the more important default/database, which needs 1.3Gi"}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: of the pods that are enough, the lowest priority goes
node: {ram: 16Gi}
pods:
  sure: {request: 512Mi, ram: 2300Mi}
  barely: {request: 64Mi, ram: 1284Mi, priority: -10}
  database: {request: 4Gi, limit: 13Gi, ram: 10.5Gi, growth: 40Mi/s, priority: 1000}
for: 35s
throughout: {spared: [database, sure]}
expect: {victim: barely}
steps:
  - pods: {barely: {ram: 1200Mi}, sure: {ram: 2384Mi}}
    expect: {victim: sure}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: no pod goes for an important one that has all but reached its limit, and fits
node: {ram: 16Gi}
pods:
  tenant: {request: 4Gi, ram: 3384Mi}
  small: {request: 16Mi, ram: 200Mi}
  database: {request: 4Gi, limit: 12220Mi, ram: 10.5Gi, growth: 40Mi/s, priority: 1000}
for: 35s
throughout: {victim: none}
expect: {level: soft, offenders: [small, database]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: with no limit, no lesser pod goes
node: {ram: 16Gi}
pods:
  first: {request: 1Gi, ram: 3Gi, priority: -1}
  second: {request: 1Gi, ram: 10Gi}
  grower: {request: 1Gi, ram: 1Gi, growth: 40Mi/s, priority: 1000}
for: 35s
throughout: {spared: [first, second]}
expect: {victim: grower}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod within its request never goes for another
node: {ram: 16Gi}
pods:
  batch: {request: 13Gi, ram: 13Gi}
  grower: {request: 1Gi, ram: 1Gi, growth: 40Mi/s, priority: 1000}
for: 35s
expect: {offenders: [grower]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a steady pod does not go for thrashing that its going would not end
node: {ram: 16Gi, swap: 32Gi}
pods:
  steady: {request: 256Mi, ram: 2Gi, swapLimit: 0}
  hot: {request: 8Gi, ram: 13Gi, swap: 6Gi, swapLimit: 16Gi, swapIn: 300Mi/s, memoryStall: 60%, priority: 1000}
for: 30s
throughout: {spared: [steady]}
expect: {victim: hot}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: it does if that makes room for all that the important pod has in swap and can still take
node: {ram: 16Gi, swap: 32Gi}
pods:
  steady: {request: 256Mi, ram: 7Gi, swapLimit: 0}
  hot: {request: 4Gi, limit: 11Gi, ram: 8Gi, swap: 2Gi, swapLimit: 3Gi, swapIn: 300Mi/s, memoryStall: 60%, priority: 1000}
for: 15s
expect: {victim: steady}
steps:
  - pods: {hot: {limit: null}}
    expect: {victim: hot}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that thrashes within its request is given room, whatever its priority
node: {ram: 16Gi, swap: 32Gi}
pods:
  steady: {request: 256Mi, ram: 7Gi, swapLimit: 0, priority: 1000}
  hot: {request: 12Gi, ram: 8Gi, swap: 2Gi, swapLimit: 16Gi, swapIn: 300Mi/s, memoryStall: 60%}
for: 15s
expect: {victim: steady, reasons: {pods: {steady: frees 7Gi for thrashing pods that lack 2Gi}}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: where every pod is within its request, one that frees too little does not go
node: {ram: 16Gi, available: 100Mi}
pods:
  tiny: {request: 64Mi, ram: 20Mi, priority: -10}
  large: {request: 15.5Gi, ram: 15.5Gi}
expect: {victim: large, reasons: {pods: {tiny: its going frees too little}}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that has only just loaded can make room for a more important one
node: {ram: 16Gi}
pods:
  index: {request: 8Gi, ram: 8Gi}
  batch: {request: 256Mi, ram: 100Mi, priority: -10}
  grower: {request: 256Mi, limit: 6Gi, ram: 2Gi, priority: 1000}
for: 10s
steps:
  - {pods: {batch: {ram: 3Gi}}, for: 30s}
  - pods: {grower: {growth: 32Mi/s}}
    for: 74s
    expect: {victim: batch}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: no steady pod makes room for a more important one while a third has been growing as much
node: {ram: 16Gi}
pods:
  index: {request: 5Gi, ram: 5Gi}
  batch: {request: 256Mi, ram: 3Gi, priority: -10}
  third: {request: 256Mi, ram: 100Mi, priority: 1000}
  grower: {request: 256Mi, limit: 6Gi, ram: 2Gi, priority: 1000}
for: 10s
steps:
  - {pods: {third: {ram: 3Gi}}, for: 6m}
  - pods: {grower: {growth: 32Mi/s}}
    for: 74s
    expect: {offenders: [grower]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a neighbour's passing rise costs no pod while the important one would fit
node: {ram: 16Gi}
pods:
  index: {request: 9Gi, ram: 8Gi}
  batch: {request: 256Mi, ram: 3Gi, priority: -10}
  grower: {request: 256Mi, limit: 4420Mi, ram: 2Gi, priority: 1000, growth: 32Mi/s}
for: 70s
steps:
  - pods: {grower: {growth: 16Mi/s}, index: {growth: 40Mi/s}}
    for: 3s
    throughout: {victim: none}
    expect: {level: soft, reasons: {pressure: which fits}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: nor while others have leaked slowly for an hour
node: {ram: 16Gi}
pods:
  index: {request: 6Gi, ram: 6Gi}
  batch: {request: 256Mi, ram: 4Gi, priority: -10}
  leak: {request: 256Mi, ram: 400Mi, growth: 256Ki/s, priority: 1000}
  grower: {request: 256Mi, limit: 5Gi, ram: 1Gi, priority: 1000}
interval: 2s
for: 1h
steps:
  - pods: {grower: {growth: 32Mi/s}}
    for: 104s
    throughout: {spared: [batch]}
    expect: {victim: grower}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that leaves a margin for the others' ups and downs goes before one that is barely enough
node: {ram: 16Gi}
pods:
  ample: {request: 512Mi, ram: 3Gi}
  barely: {request: 64Mi, ram: 1500Mi, priority: -10}
  heap: {request: 3Gi, ram: 3Gi}
  database: {request: 4Gi, limit: 9Gi, ram: 7Gi, priority: 1000}
for: 10s
steps:
  - {pods: {heap: {ram: 2300Mi}}, for: 10s}
  - pods: {database: {growth: 40Mi/s}}
    for: 41s
    throughout: {spared: [database, barely]}
    expect: {victim: ample}
