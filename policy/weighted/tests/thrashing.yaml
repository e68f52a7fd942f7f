apiVersion: swapwarden.io/v1
kind: PolicyTest
name: lasting swap-in with stall fires after ten seconds, and drains in a lull
node: {ram: 8Gi, swap: 8Gi, available: 1Gi}
pods:
  thrasher: {request: 2Gi, ram: 3Gi, swap: 800Mi, swapIn: 100Mi/s, memoryStall: 10%, ioStall: 20%}
  web: {request: 4Gi, ram: 3.5Gi}
for: 9s
steps:
  - expect:
      level: soft
      signal: thrashing
      victim: thrasher
      reasons: {pressure: "thrashing for 10 s or more: 100Mi/s comes back from disk and pods stall 30% of the time"}
  - node: {available: 3Gi}
    pods: {web: {ram: 1Gi}}
    for: 3s
    throughout: {level: none}
  - node: {available: 1Gi}
    for: 2s
    throughout: {level: none}
  - expect: {level: soft}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a slow trickle needs three times as long
node: {ram: 8Gi, swap: 8Gi, available: 1Gi}
pods:
  thrasher: {request: 2Gi, ram: 6Gi, swap: 200Mi}
steps:
  - pods: {thrasher: {swapIn: 8Mi/s, ioStall: 10%}}
    for: 29s
    throughout: {level: none}
  - expect: {signal: thrashing}
  - for: 10s
    throughout: {reasons: {pressure: thrashing for 30 s or more}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: compressed swap thrashes with no stall, but only at a rate that costs much CPU
node: {ram: 8Gi, swap: 8Gi, available: 1Gi, zswap: {stored: 1Gi, ram: 300Mi}}
pods:
  web: {request: 2Gi, ram: 6Gi, swap: 1Gi, swapIn: 90Mi/s}
for: 60s
throughout: {level: none}
steps:
  - pods: {web: {swapIn: 300Mi/s}}
    for: 15s
    expect: {victim: web}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: each sign alone is harmless
node: {ram: 8Gi, swap: 8Gi, available: 1Gi, swapOut: 100Mi/s}
pods:
  web: {request: 2Gi, ram: 6Gi, swap: 1Gi}
steps:
  # Swap-out with stall, and nothing coming back.
  - pods: {web: {memoryStall: 60%}}
    for: 40s
    throughout: {level: none}
  # Cold memory read back, with nothing pushed out for it.
  - node: {swapOut: 0/s}
    pods: {web: {swapIn: 100Mi/s}}
    for: 40s
    throughout: {level: none}
  # Traffic that nobody waits for.
  - node: {swapOut: null}
    pods: {web: {memoryStall: 4%}}
    for: 40s
    throughout: {level: none}
  # Too little traffic for a mild stall.
  - pods: {web: {swapIn: 3Mi/s, memoryStall: 19%}}
    for: 40s
    throughout: {level: none}
  # All the signs, with a quarter of RAM available.
  - node: {available: 2Gi}
    pods: {web: {ram: 5Gi, swapIn: 100Mi/s}}
    for: 40s
    throughout: {level: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: on a slow disk a severe stall needs less traffic
node: {ram: 8Gi, swap: 8Gi, available: 1Gi, swapOut: 512Ki/s}
pods:
  thrasher: {request: 2Gi, ram: 6Gi, swap: 24Mi, swapIn: 1Mi/s, memoryStall: 20%}
for: 30s
expect: {signal: thrashing, victim: thrasher}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: one pod's stall on a busy node counts only if it is severe
node: {ram: 8Gi, swap: 8Gi, available: 1Gi, memoryStall: 1%, ioStall: 0%}
pods:
  thrasher: {request: 2Gi, ram: 6Gi, swap: 1Gi, swapIn: 100Mi/s, ioStall: 19%}
for: 20s
throughout: {level: none}
steps:
  - pods: {thrasher: {ioStall: 21%}}
    for: 12s
    expect: {signal: thrashing}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: page cache thrashes too, but I/O stall alone is a busy disk
node: {ram: 8Gi, available: 1Gi}
pods:
  reader: {request: 2Gi, ram: 6Gi, cache: 200Mi, cacheRefaults: 100Mi/s, ioStall: 50%}
for: 20s
throughout: {level: none}
steps:
  - pods: {reader: {memoryStall: 12%}}
    for: 10s
    expect: {signal: thrashing, victim: reader}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that thrashes at its own limit is not the node's trouble
node: {ram: 8Gi, swap: 8Gi, available: 1Gi}
pods:
  confined:
    memoryStall: 60%
    containers:
      java: {request: 1Gi, limit: 2Gi, ram: 1.9Gi, swap: 1Gi, swapIn: 100Mi/s, cacheRefaults: 50Mi/s}
      logs: {request: 64Mi, ram: 10Mi}
  web: {request: 2Gi, ram: 4.5Gi, swap: 10Mi, memoryStall: 10%}
for: 40s
throughout: {level: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a small full sidecar does not excuse its pod
node: {ram: 8Gi, swap: 8Gi, available: 1Gi}
pods:
  thrasher:
    memoryStall: 60%
    containers:
      java: {request: 2Gi, limit: 7Gi, ram: 6Gi, swap: 1Gi, swapIn: 100Mi/s}
      proxy: {kind: sidecar, request: 32Mi, limit: 64Mi, ram: 64Mi, swap: 1Mi}
for: 12s
expect: {signal: thrashing, victim: thrasher}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: faults make an offender of a pod whose excess is all in swap
node: {ram: 8Gi, swap: 8Gi, available: 1Gi}
pods:
  thrasher: {request: 3Gi, ram: 3Gi, swap: 2Gi, swapIn: 90Mi/s, memoryStall: 40%}
  brushed: {request: 3Gi, ram: 3Gi, swap: 2Gi, swapIn: 10Mi/s, priority: -1}
  web: {request: 1Gi, ram: 768Mi}
for: 26s
expect: {victim: thrasher, offenders: [thrasher], reasons: {pods: {thrasher: "90% of the pods' faults"}}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a long gap between rounds vouches for five seconds only
node: {ram: 8Gi, swap: 8Gi, available: 1Gi}
pods:
  thrasher: {request: 2Gi, ram: 6Gi, swap: 1Gi, swapIn: 200Mi/s, memoryStall: 40%}
interval: 1m
for: 1m
expect: {level: none}
steps:
  - expect: {signal: thrashing}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: one sample is judged by the kernel's averages
node: {ram: 8Gi, swap: 8Gi, available: 1Gi}
pods:
  thrasher: {request: 2Gi, ram: 6Gi, swap: 1Gi, memoryStall: 20%, ioStall: 5%}
expect: {signal: thrashing, victim: thrasher, reasons: {pressure: stall 25% of the time}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: in one sample, memory stall with no read-back is swap-out
node: {ram: 8Gi, swap: 8Gi, available: 1Gi}
pods:
  swapping-out: {request: 2Gi, ram: 2Gi, swap: 1Gi, memoryStall: 60%, ioStall: 4%}
  busy-disk: {request: 2Gi, ram: 2Gi, swap: 1Gi, memoryStall: 19%, ioStall: 60%}
  no-swap: {request: 2Gi, ram: 1Gi, memoryStall: 40%, ioStall: 40%}
  confined: {request: 512Mi, limit: 1Gi, ram: 1Gi, swap: 1Gi, memoryStall: 40%, ioStall: 40%}
expect: {level: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a real node that thrashes
example: thrashing
expect: {level: soft, signal: thrashing, victim: thrasher, offenders: [thrasher]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a real node that has swapped and is quiet
example: swapped-and-quiet
expect: {level: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: in one sample, stall stands in for a pod's share of the faults
node: {ram: 8Gi, swap: 8Gi}
pods:
  thrasher: {request: 3.5Gi, ram: 3.5Gi, swap: 1Gi, memoryStall: 40%, ioStall: 50%}
  brushed: {request: 3.5Gi, ram: 3.5Gi, swap: 1Gi, memoryStall: 10%, priority: -1}
expect: {offenders: [thrasher], reasons: {pods: {thrasher: "90% of the pods' faults"}}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: in one sample, a pod's own severe stall counts on a busy node
node: {ram: 8Gi, swap: 8Gi, available: 1Gi, memoryStall: 1%, ioStall: 0%}
pods:
  thrasher: {request: 2Gi, ram: 6Gi, swap: 1Gi, memoryStall: 20%, ioStall: 5%}
expect: {signal: thrashing}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: the averages are not believed just after an eviction
node: {ram: 8Gi, swap: 8Gi, available: 1Gi}
pods:
  thrasher: {request: 256Mi, ram: 512Mi}
  neighbour: {request: 2Gi, ram: 6Gi, swap: 1Gi, memoryStall: 40%, ioStall: 10%}
expect: {signal: thrashing}
steps:
  - evicted: thrasher
    expect: {level: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: reads count between the kernel's batches of swap-out, but not long after the last
node: {ram: 8Gi, swap: 8Gi, available: 1Gi, swapOut: 400Mi/s}
pods:
  thrasher: {request: 2Gi, ram: 6Gi, swap: 800Mi, swapIn: 100Mi/s, ioStall: 15%}
for: 1s
steps:
  - {node: {swapOut: 0/s}, for: 3s}
  - {node: {swapOut: 400Mi/s}, for: 1s}
  - {node: {swapOut: 0/s}, for: 3s}
  - {node: {swapOut: 400Mi/s}, for: 1s}
  - node: {swapOut: 0/s}
    for: 3s
    expect: {signal: thrashing, victim: thrasher}
  - for: 4s
    expect: {level: none}
