apiVersion: swapwarden.io/v1
kind: PolicyTest
name: pods at twice their request can still reach swap (kubernetes/kops#15821)
node: {ram: 16G, swap: 32G, available: 80Mi}
pods:
  worker-1: &worker {request: 1G, ram: 1.9G, swap: 100M}
  worker-2: *worker
  worker-3: *worker
  worker-4: *worker
  worker-5: *worker
  worker-6: *worker
  worker-7: *worker
  worker-8: *worker
for: 10s
throughout: {level: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: free zram that the leaking pod cannot reach is no headroom (kubernetes/kubernetes#127853)
node: {ram: 8Gi, swap: 8Gi, available: 60Mi, zram: {stored: 1Gi, ram: 400Mi}}
pods:
  leaker: {request: 1Gi, ram: 6Gi, swap: 1Gi}
  web: {request: 1Gi, limit: 1Gi, ram: 900Mi, priority: -1}
expect: {level: hard, available: 60Mi, victim: leaker, offenders: [leaker]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that stalls at its own limit is not node pressure (siderolabs/talos#12526)
node: {ram: 16Gi, swap: 4Gi, available: 8Gi}
pods:
  database: {request: 1Gi, limit: 4Gi, ram: 3.5Gi, cache: 512Mi, cacheRefaults: 200Mi/s, memoryStall: 80%, ioStall: 80%}
  web: {request: 4Gi, ram: 4Gi}
for: 5m
throughout: {level: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: clean active page cache is headroom (kubernetes/kubernetes#43916)
node: {ram: 8Gi, available: 6224Mi}
pods:
  database: {request: 2Gi, ram: 1.5Gi, cache: 6Gi}
for: 10s
throughout: {level: none, offenders: []}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a full but quiet node is calm for an hour (systemd/systemd#24185)
node: {ram: 33G, swap: 8G, available: 700M}
pods:
  web: {request: 16G, ram: 31.5G, swap: 7.6G}
interval: 10s
for: 1h
throughout: {level: none, victim: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: zram is worth little for data that does not compress (rfjakob/earlyoom#71)
node: {ram: 5875Mi, swap: 5875Mi, available: 80Mi, zram: {stored: 2803Mi, ram: 2670Mi}}
pods:
  hog: {request: 1Gi, ram: 2800Mi, swap: 2803Mi, swapLimit: max}
expect: {level: hard, victim: hog, reasons: {pressure: RAM 80Mi + swap 133Mi}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: falling headroom fires with no stall, and no pod is too small (Start9Labs/start-technologies#4010)
node: {ram: 15.5Gi, swap: 3.9Gi, swapUsed: 3.9Gi, available: 1330M, zram: {stored: 3.9Gi, ram: 1.3Gi}}
pods:
  service-1: &service {request: 1Gi, ram: 1.5Gi, swap: 70M, growth: 1335k/s}
  service-2: *service
  service-3: *service
  service-4: *service
  service-5: *service
  service-6: *service
  service-7: *service
  service-8: *service
expect: {level: none}
for: 10s
steps:
  - for: 90s
    expect: {level: hard, available: 262M, cause: pods, victim: service-1}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a fast leak is caught with seconds to spare (kubernetes/kubernetes#51745)
node: {ram: 16Gi, available: 3Gi}
pods:
  leaker: {request: 1Gi, ram: 8Gi, growth: 500Mi/s}
  web: {request: 4Gi, ram: 4Gi}
for: 3s
throughout: {level: none}
steps:
  - expect: {level: hard, signal: exhaustion, available: 1072Mi, victim: leaker, reasons: {pressure: "take 500Mi/s: gone in 2 s"}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: ZFS's cache above its minimum is headroom (openzfs/zfs#10255)
node: {ram: 16Gi, available: 90Mi, zfsCache: 7.5Gi}
pods:
  web: {request: 4Gi, ram: 7Gi}
expect: {level: none, available: 7770Mi}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a database that runs with a little swap is left alone (kube-soomkiller)
node: {ram: 4Gi, swap: 4Gi}
pods:
  database: {request: 256Mi, limit: 512Mi, ram: 511M, swap: 34M}
interval: 1m
for: 1h
throughout: {victim: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a VM that has shrunk is judged by its RAM now (kubernetes/kubernetes#103887)
node: {ram: 16Gi, capacity: 16Gi}
pods:
  web: {request: 8Gi, ram: 7.5Gi}
expect: {level: none}
steps:
  - node: {ram: 8Gi}
    expect: {level: hard, available: 256Mi, cause: balloon, action: hold}
