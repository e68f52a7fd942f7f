apiVersion: swapwarden.io/v1
kind: PolicyTest
name: the hard threshold is a tenth of a small node
node: {ram: 2000Mi, available: 201Mi}
pods:
  web: {request: 512Mi, ram: 1500Mi}
expect: {level: none, signal: headroom, reasons: {pressure: "one sample: growth and swap traffic unknown"}}
steps:
  - node: {available: 199Mi}
    expect: {level: soft, signal: headroom, reasons: {pressure: below the hard threshold of 200Mi}}
  - node: {available: 99Mi}
    expect: {level: hard, signal: headroom, victim: web}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: and 512Mi of a large one
node: {ram: 64Gi, available: 512Mi}
pods:
  web: {request: 8Gi, ram: 62Gi}
expect: {level: none}
steps:
  - node: {available: 511Mi}
    expect: {level: soft, reasons: {pressure: below the hard threshold of 512Mi}}
  - node: {available: 255Mi}
    expect: {level: hard}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a threshold in bytes is not capped
settings: {hard-headroom: 2Gi}
node: {ram: 64Gi, available: 2047Mi}
expect: {level: hard}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: soft headroom waits for its grace, and holds for its minimum reclaim
settings: {soft-headroom: 2Gi, soft-grace-seconds: 5, minimum-reclaim: 1Gi}
node: {ram: 16Gi, available: 1.5Gi}
pods:
  web: {request: 8Gi, ram: 13Gi}
for: 4s
throughout: {level: soft, action: wait}
steps:
  - expect: {victim: web}
  - node: {available: 2.5Gi}
    expect: {level: soft}
  - node: {available: 3Gi}
    expect: {level: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: reachable swap is the least of allowance, swappable memory and free swap
node: {ram: 8Gi, swap: 8Gi, available: 100Mi}
pods:
  web: {request: 4Gi, ram: 5Gi, swap: 1Gi}
expect: {available: 3172Mi}
steps:
  - pods: {web: {ram: 1Gi, shmem: 512Mi, unevictable: 256Mi}}
    expect: {available: 1380Mi}
  - node: {swapUsed: 7.5Gi}
    expect: {available: 612Mi}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: pods of every class reach the swap that their limits allow
node: {ram: 8Gi, swap: 8Gi, available: 0}
pods:
  guaranteed: {limit: 2Gi, ram: 1Gi, swapLimit: 100Mi}
  burstable: {request: 2Gi, ram: 1Gi, swapLimit: 200Mi}
  best-effort: {ram: 1Gi, swapLimit: 400Mi}
expect: {available: 700Mi}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: use above a lowered limit leaves no allowance, and never a negative one
node: {ram: 8Gi, swap: 4Gi, available: 1Gi}
pods:
  web: {request: 1Gi, ram: 1Gi, swap: 800Mi, swapLimit: 512Mi}
expect: {available: 1Gi}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: memory that keeps coming back is discounted, by half at most
node: {ram: 8Gi, swap: 8Gi, available: 3Gi}
pods:
  web: {request: 2Gi, ram: 4Gi, swap: 1Gi, swapIn: 20Mi/s}
for: 2s
expect: {available: 3996Mi}
steps:
  - pods: {web: {swapIn: 500Mi/s}}
    for: 2s
    expect: {available: 3.5Gi}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: the pods' cgroup can bind before the node does
node: {ram: 16Gi, allocatable: 8Gi, system: 5Gi}
pods:
  web: {request: 7Gi, ram: 7.75Gi, cache: 128Mi}
expect: {level: hard, available: 256Mi, cause: pods, victim: web}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: zram costs what it has cost so far, and half while it is nearly empty
node: {ram: 8Gi, swap: 8Gi, available: 1Gi, zram: {stored: 15Mi, ram: 1Mi}}
pods:
  web: {request: 2Gi, ram: 4Gi}
expect: {available: 2Gi}
steps:
  - node: {zram: {stored: 16Mi, ram: 4Mi}}
    expect: {available: 2.5Gi}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: zswap costs RAM only until its pool is full
node: {ram: 10Gi, swap: 10Gi, available: 1Gi, zswap: {stored: 1Gi, ram: 256Mi}}
pods:
  web: {request: 2Gi, ram: 4Gi}
expect: {available: 2.5Gi}
steps:
  - node: {zswap: {stored: 7Gi, ram: 1792Mi}}
    expect: {available: 2816Mi}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: growth into a request, or towards a near limit, is not exhaustion
node: {ram: 16Gi, available: 3Gi}
pods:
  starting: {request: 12Gi, ram: 1Gi, growth: 600Mi/s}
for: 2s
throughout: {level: none}
steps:
  - node: {available: 3Gi}
    pods: {starting: {request: 1Gi, limit: 4Gi}}
    for: 2s
    throughout: {level: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: what one pod gives back counts against another's growth
node: {ram: 16Gi, available: 1Gi}
pods:
  growing: {request: 1Gi, ram: 4Gi, growth: 500Mi/s}
  shrinking: {request: 8Gi, ram: 8Gi, growth: -400Mi/s}
for: 2s
throughout: {level: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: low headroom keeps its signal while a pod grows
node: {ram: 16Gi, available: 900Mi}
pods:
  leaker: {request: 1Gi, ram: 14Gi, growth: 500Mi/s}
for: 1s
expect: {level: hard, signal: headroom}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: in a summary, what is neither anonymous nor within half of RAM is page cache
capture:
  apiVersion: swapwarden.io/v1
  kind: Capture
  sample:
    clock: 0
    source: summary
    machine: {total: 8000000000, root: {workingSet: 7900000000, anon: 1000000000}}
    pods: []
expect: {level: none, available: 3G}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: on a very large node the threshold is 1/256 of RAM
node: {ram: 512Gi, available: 1900Mi}
pods:
  index: {request: 400Gi, ram: 400Gi}
  cache: {request: 8Gi, ram: 109Gi}
expect: {level: hard, victim: cache, reasons: {pressure: threshold of 2Gi}}
