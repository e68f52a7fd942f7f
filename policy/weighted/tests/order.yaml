apiVersion: swapwarden.io/v1
kind: PolicyTest
name: the score adds RAM excess, swap, growth and I/O stall
node: {ram: 10000Mi, swap: 10000Mi}
pods:
  excess: {request: 1000Mi, ram: 3000Mi}
  swap: {request: 1000Mi, ram: 1000Mi, swap: 500Mi}
  cold: {request: 200Mi, ram: 200Mi, swap: 4000Mi}
  growth: {request: 1000Mi, ram: 980Mi, growth: 10Mi/s}
  stall: {request: 1000Mi, ram: 1000Mi, ioStall: 30%}
  within: {request: 1000Mi, ram: 750Mi}
  even: {request: 1000Mi, ram: 999Mi}
for: 2s
expect:
  order: [excess, stall, growth, swap, cold, even, within]
  reasons:
    pods:
      excess: score 20.0
      stall: score 7.5; I/O stall 30%
      growth: score 3.0; grows 10Mi/s
      swap: score 2.5
      cold: score 1.0
      even: score 0.0
      within: score -2.5
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: weights can be changed
settings: {ram-weight: 0.5, swap-weight: 3, growth-weight: 2, io-stall-weight: 0}
node: {ram: 10000Mi, swap: 10000Mi}
pods:
  web: {request: 1000Mi, ram: 2980Mi, swap: 500Mi, growth: 10Mi/s, ioStall: 30%}
for: 2s
expect: {reasons: {pods: {web: score 31.0}}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: selectors come before priority, and never before being an offender
settings:
  evict-first: [tier=batch, metadata.namespace=ci]
  evict-last: [keep]
node: {ram: 8Gi, available: 100Mi}
pods:
  batch: {ram: 1.5Gi, priority: 100, labels: {tier: batch}}
  ci/build: {ram: 1.5Gi, priority: 200}
  plain: {ram: 1.5Gi}
  kept: {ram: 2Gi, priority: -100, labels: {tier: batch, keep: "yes"}}
  modest: {request: 1Gi, ram: 512Mi, labels: {tier: batch}}
expect:
  order: [batch, ci/build, plain, kept, modest]
  reasons: {pods: {batch: evict-first; priority 100, kept: excess; evict-last; priority -100}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: boosts add up within a priority, and never cross one
settings:
  boosts: {tier=batch: 10, spot: 10, team=core: -50}
node: {ram: 10Gi}
pods:
  both: {ram: 1.5Gi, labels: {tier: batch, spot: "true"}}
  plain: {ram: 3Gi}
  core: {ram: 3Gi, labels: {team: core}}
  important: {ram: 2Gi, priority: 1, labels: {tier: batch, spot: "true"}}
expect: {order: [both, plain, core, important], reasons: {pods: {both: score 35.0}}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod with no figures is not an offender
node: {ram: 8Gi}
pods:
  unseen: {request: 1Gi, hasStats: false, priority: -1}
  web: {request: 1Gi, ram: 7.5Gi}
expect: {order: [web, unseen], offenders: [web], reasons: {pods: {unseen: use unknown}}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: with idle-weight, the longest idle goes first
settings: {idle-weight: 1}
node: {ram: 8Gi}
pods:
  large: {request: 100Mi, ram: 3Gi, idle: 1m}
  small: {request: 100Mi, ram: 2Gi, idle: 1h}
expect: {order: [small, large], reasons: {pods: {small: idle for 60 min}}}
