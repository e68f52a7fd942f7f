apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a lowered pod has swap for what its owner wrote, and is not over its request below that
density: [{pods: metadata.namespace=lab, nodes: pool=swap, factor: 4}]
node: {ram: 16Gi, swap: 64Gi, labels: {pool: swap}, kubelet: {memorySwap: {swapBehavior: NoSwap}}}
pods:
  lab/honest: {request: 512Mi, writtenRequest: 2Gi, ram: 1536Mi}
  lab/forger: {request: 512Mi, writtenRequest: 64Gi, ram: 3Gi}
  lab/shy: {request: 512Mi, writtenRequest: 2Gi, ram: 1536Mi, annotations: {swapwarden.io/swap: disabled}}
  lab/older: {request: 2Gi, ram: 1536Mi}
  stranger: {request: 512Mi, writtenRequest: 2Gi, ram: 1536Mi}
expect:
  limits: {lab/honest: 2Gi, lab/forger: 2Gi, lab/shy: 0, lab/older: 2Gi, stranger: 0}
  reasons:
    pods:
      lab/honest: 512Mi within request (2Gi as written)
      lab/forger: 1Gi over request (2Gi as written)
      lab/shy: 1Gi over request
      stranger: 1Gi over request
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a record counts for nothing on a node that density does not name, and swap-for has the last word
density: [{pods: tier=a, nodes: pool=other, factor: 4}, {pods: tier, nodes: pool=swap, factor: 4}]
settings: {swap-for: {tier=small: 1Gi, tier=jvm: none}}
node: {ram: 16Gi, swap: 64Gi, labels: {pool: swap}, kubelet: {memorySwap: {swapBehavior: NoSwap}}}
pods:
  elsewhere: {request: 512Mi, writtenRequest: 2Gi, ram: 1536Mi, labels: {tier: a}}
  small: {request: 512Mi, writtenRequest: 2Gi, ram: 1536Mi, labels: {tier: small}}
  jvm: {request: 512Mi, writtenRequest: 2Gi, ram: 1536Mi, labels: {tier: jvm}}
expect:
  limits: {elsewhere: 0, small: 1Gi, jvm: 0}
  reasons: {pods: {elsewhere: 1Gi over request, small: within request, jvm: 1Gi over request}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that leaks past what was written goes, and none that only keeps its promise
density: [{pods: metadata.namespace=default, nodes: pool=swap, factor: 4}]
node: {ram: 8Gi, swap: 4Gi, labels: {pool: swap}}
pods:
  large: {request: 1Gi, writtenRequest: 4Gi, ram: 2Gi, swap: 2Gi, swapLimit: 2Gi, priority: -10}
  leak: {request: 256Mi, writtenRequest: 1Gi, ram: 4Gi, swap: 1Gi, swapLimit: 1Gi, growth: 20Mi/s}
for: 80s
expect: {victim: leak, offenders: [leak]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a node that the scheduler has filled gets no taint for its hot memory, but does when its swap runs out
density: [{pods: metadata.namespace=default, nodes: pool=swap, factor: 4}]
node: {ram: 8Gi, swap: 32Gi, labels: {pool: swap}}
pods:
  one: {request: 4Gi, writtenRequest: 16Gi, ram: 3500Mi, swap: 10Gi, swapLimit: 16Gi, idle: 0s, swapIn: 1Mi/s}
  two: {request: 4Gi, writtenRequest: 16Gi, ram: 3500Mi, swap: 10Gi, swapLimit: 16Gi, idle: 0s, swapIn: 1Mi/s}
interval: 5s
for: 60s
throughout: {full: false}
steps:
  - node: {swapUsed: 31Gi}
    expect: {full: true}
