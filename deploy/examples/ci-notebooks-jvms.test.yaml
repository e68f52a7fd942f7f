apiVersion: swapwarden.io/v1
kind: PolicyTest
# swapwarden policy test --config ci-notebooks-jvms.yaml ci-notebooks-jvms.test.yaml
name: when an active notebook grows, the youngest CI job goes, and the JVM has no swap
node: {ram: 32Gi, swap: 16Gi}
pods:
  notebook: {request: 2Gi, ram: 8Gi, growth: 64Mi/s, swapLimit: 0, labels: {role: notebook, state: active}}
  ci-old: {request: 10Gi, limit: 10Gi, ram: 10Gi, age: 40m, labels: {role: ci}}
  ci-young: {request: 8Gi, limit: 8Gi, ram: 7Gi, age: 10m, labels: {role: ci}}
  orders: {request: 4Gi, ram: 5Gi, labels: {runtime: jvm}}
for: 22s
throughout: {spared: [notebook, ci-old, orders]}
expect: {victim: ci-young, limits: {orders: 0}}
