apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a few MiB over a request is not the cause
node: {ram: 8Gi, available: 100Mi}
pods:
  grower: {request: 1Gi, ram: 6Gi, priority: 1000}
  a-little-over: {request: 100Mi, ram: 355Mi, priority: -10}
  within: {request: 1Gi, ram: 512Mi, cache: 2Gi}
expect:
  offenders: [grower]
  victim: grower
  reasons:
    pods:
      grower: RAM + swap 5Gi over request with 95% of the pods' excess
      a-little-over: RAM + swap 255Mi over request, but not the cause
      within: RAM + swap 512Mi within request
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: an offender holds a material share of the excess
node: {ram: 16Gi, available: 100Mi}
pods:
  large: {request: 1Gi, ram: 8124Mi}
  at-the-share: {request: 1Gi, ram: 2524Mi}
  below-it: {request: 1Gi, ram: 2424Mi}
expect: {offenders: [large, at-the-share]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: growth that has only just been seen explains more than a steady excess, and is watched while there is time
node: {ram: 16Gi, available: 500Mi}
pods:
  large: {request: 1Gi, ram: 13Gi}
  growing: {request: 1Gi, ram: 1.5Gi, growth: 4Mi/s}
for: 2s
expect: {offenders: [growing], action: wait}
steps:
  - for: 60s
    throughout: {spared: [large]}
    expect: {victim: growing, reasons: {pods: {growing: 100% of the growth}}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: when none stands out, every pod over its request is an offender, but only under pressure
node: {ram: 8Gi, available: 1Gi}
pods:
  one: {request: 2Gi, ram: 2200Mi}
  two: {request: 2Gi, ram: 2100Mi}
  exact: {request: 2.75Gi, ram: 2.75Gi}
expect: {offenders: []}
steps:
  - node: {available: 400Mi}
    expect: {offenders: [one, two], action: wait, reasons: {pods: {two: no pod stands out}}}
  - node: {available: 200Mi}
    expect: {offenders: [one, two], victim: one}
  - node: {balloon: 800Mi}
    expect: {cause: balloon, offenders: []}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: memory outside the pods takes no pod
node: {ram: 8Gi, system: 5Gi}
pods:
  web: {request: 2Gi, ram: 2.75Gi}
expect:
  level: hard
  cause: system
  action: hold
  reasons: {pressure: 5Gi of RAM is in use outside the pods}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: the system is due 400Mi and a twentieth of RAM, and whoever is further over is to blame
node: {ram: 20Gi, system: 2448Mi}
pods:
  web: {request: 16Gi, ram: 17Gi}
  within: {request: 1Gi, ram: 300Mi}
expect: {level: hard, cause: pods}
steps:
  - node: {system: 2449Mi}
    expect: {cause: system}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: or what the operator reserved for it
node: {ram: 16Gi, allocatable: 12Gi, system: 4Gi}
pods:
  web: {request: 11Gi, ram: 11.75Gi}
expect: {cause: pods, victim: web}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: hugepages and zram are not the system's use
node: {ram: 16Gi, swap: 8Gi, swapUsed: 8Gi, hugepages: 4Gi, zram: {stored: 8Gi, ram: 4Gi}}
pods:
  web: {request: 7Gi, ram: 7.5Gi}
expect: {cause: pods, victim: web}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: what has gained most is to blame, whoever is larger
node: {ram: 16Gi, system: 2Gi, systemGrowth: 20Mi/s, balloon: 1Gi}
pods:
  web: {request: 4Gi, ram: 12.6Gi}
for: 2s
expect: {cause: system, victim: none, reasons: {pressure: 40Mi by the system}}
steps:
  - node: {balloonGrowth: 50Mi/s}
    for: 2s
    expect: {cause: balloon, victim: none, reasons: {pressure: 100Mi by a balloon}}
  - pods: {web: {growth: 120Mi/s}}
    node: {balloonGrowth: 0/s}
    for: 1s
    expect: {cause: pods, victim: web}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a daemon that grows costs no steady pod, however small it still is
node: {ram: 16Gi, system: 512Mi, systemGrowth: 20Mi/s}
pods:
  web: {request: 4Gi, ram: 15.25Gi}
for: 2s
expect: {cause: system, victim: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: daemons that grow less than the pods do into their requests are not to blame
node: {ram: 16Gi, system: 512Mi, systemGrowth: 10Mi/s}
pods:
  web: {request: 4Gi, ram: 10Gi}
  starting: {request: 8Gi, ram: 2Gi, growth: 50Mi/s}
for: 56s
expect: {cause: pods, victim: web}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: on a real node, a hidden balloon is the cause once a threshold is met
settings: {hard-headroom: 300Mi}
example: balloon-hidden
expect: {level: hard, cause: balloon, victim: none}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a real node where the kubelet took bystanders
example: kubelet-evicts-bystanders
expect: {offenders: [grower], order: [grower, besteffort]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod whose whole excess has gone to swap still stands out
node: {ram: 8Gi, swap: 4Gi, available: 100Mi}
pods:
  leaker: {request: 7.5Gi, ram: 7.4Gi, swap: 4Gi, priority: 100}
  tiny: {ram: 5Mi}
expect: {offenders: [leaker], victim: leaker}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a thrasher that is squeezed below its request is not excused by a system a little over its due
node: {ram: 4Gi, swap: 40Gi, system: 640Mi}
pods:
  thrasher: {request: 3.5Gi, ram: 3.3Gi, swap: 12Gi, swapIn: 50Mi/s, memoryStall: 40%}
for: 5m
expect: {signal: thrashing, cause: pods, victim: thrasher}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: no bystander goes for a pod that thrashes within its request
node: {ram: 8Gi, swap: 8Gi, allocatable: 6Gi}
pods:
  thrasher: {request: 7.5Gi, ram: 5.8Gi, swap: 1Gi, swapIn: 100Mi/s, memoryStall: 40%}
  tiny: {request: 100Mi, ram: 11Mi, swap: 100Mi}
for: 15s
expect: {signal: thrashing, offenders: [], action: hold}
