apiVersion: swapwarden.io/v1
kind: PolicyTest
name: offloaded pods that do not fit wait, though one eviction would make room for the rest
offload: {pods: [metadata.namespace=default]}
node: {ram: 8Gi, swap: 32Gi}
pods:
  prod/batch: {ram: 2Gi, priority: -10}
  a: &notebook {request: 256Mi, ram: 1800Mi, swap: 200Mi, swapLimit: 2Gi, swapIn: 20Mi/s, ioStall: 30%}
  b: *notebook
  c: *notebook
for: 5m
throughout: {victim: none}
expect: {signal: thrashing, offenders: [], reasons: {pressure: so they wait}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: nobody goes for dense pods that thrash within what they were promised
density: [{pods: metadata.namespace=default, nodes: pool=swap, factor: 4}]
node: {ram: 8Gi, swap: 32Gi, labels: {pool: swap}}
pods:
  prod/batch: {ram: 2Gi, priority: -10}
  large: {request: 2Gi, writtenRequest: 8Gi, ram: 5400Mi, swap: 600Mi, swapLimit: 8Gi, swapIn: 60Mi/s, ioStall: 30%}
for: 5m
throughout: {victim: none}
expect: {signal: thrashing}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: an offloaded pod that thrashes alone beyond its request still goes
density: [{pods: metadata.namespace=default, nodes: pool=swap, factor: 4}]
node: {ram: 8Gi, swap: 32Gi, labels: {pool: swap}}
pods:
  asleep: {request: 512Mi, writtenRequest: 2Gi, ram: 10Mi, swap: 1500Mi, swapLimit: 2Gi, idle: 1h}
  awake: {request: 512Mi, writtenRequest: 2Gi, ram: 1400Mi, swap: 100Mi, swapLimit: 2Gi, swapIn: 2Mi/s, ioStall: 6%}
  giant: {request: 512Mi, writtenRequest: 2Gi, ram: 6Gi, swap: 2Gi, swapLimit: 2Gi, swapIn: 90Mi/s, ioStall: 50%}
for: 40s
expect: {victim: giant, offenders: [giant]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: pods that have just arrived, and then all work, are not blamed for having loaded
offload: {pods: [metadata.namespace=default]}
node: {ram: 8Gi, swap: 32Gi}
pods:
  prod/db: {request: 2Gi, ram: 2Gi}
for: 60s
steps:
  - pods:
      a: &arrival {request: 256Mi, ram: 10Mi, swapLimit: 4Gi, age: 0s, growth: 60Mi/s}
      b: *arrival
      c: *arrival
    for: 25s
    throughout: {victim: none}
  - pods:
      a: &loaded {ram: 1800Mi, swap: 200Mi, growth: 0/s}
      b: *loaded
      c: *loaded
    for: 60s
    throughout: {victim: none}
  - pods:
      a: &working {swapIn: 20Mi/s, ioStall: 30%}
      b: *working
      c: *working
    for: 3m
    throughout: {victim: none}
    expect: {signal: thrashing}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a leak is the cause on a busy morning too
density: [{pods: metadata.namespace=default, nodes: pool=swap, factor: 4}]
node: {ram: 8Gi, swap: 32Gi, labels: {pool: swap}}
pods:
  a: &notebook {request: 512Mi, writtenRequest: 2Gi, ram: 1500Mi, swap: 300Mi, swapLimit: 2Gi, swapIn: 10Mi/s, ioStall: 30%}
  b: *notebook
  c: *notebook
  leak: {request: 256Mi, writtenRequest: 1Gi, ram: 1500Mi, swap: 1Gi, swapLimit: 1Gi, growth: 15Mi/s}
for: 60s
expect: {victim: leak, offenders: [leak]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that arrives on a busy morning, and loads a little past its request, is no leak
density: [{pods: metadata.namespace=default, nodes: pool=swap, factor: 4}]
node: {ram: 8Gi, swap: 32Gi, labels: {pool: swap}}
pods:
  a: &notebook {request: 512Mi, writtenRequest: 2Gi, ram: 1700Mi, swap: 300Mi, swapLimit: 2Gi, swapIn: 20Mi/s, ioStall: 30%}
  b: *notebook
  c: *notebook
  late: {request: 512Mi, writtenRequest: 2Gi, ram: 1Gi, swapLimit: 2Gi, growth: 20Mi/s}
for: 60s
throughout: {victim: none}
expect: {signal: thrashing}
