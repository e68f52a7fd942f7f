apiVersion: swapwarden.io/v1
kind: PolicyTest
name: an expendable pod does not go for a leak that could go itself, since it would only buy time
settings: {expendable: [metadata.namespace=ci]}
node: {ram: 16Gi}
pods:
  ci/job: {request: 2Gi, ram: 2Gi}
  leak: {request: 512Mi, ram: 12Gi, growth: 64Mi/s}
for: 22s
throughout: {spared: [ci/job]}
expect: {victim: leak}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: an expendable pod whose going would not end the shortage stays
settings: {expendable: [metadata.namespace=ci]}
protect: {pods: [app=notebook]}
node: {ram: 16Gi, available: 100Mi}
pods:
  ci/job: {request: 64Mi, ram: 64Mi}
  notebook: {request: 1Gi, ram: 14Gi, labels: {app: notebook}}
expect: {level: hard, action: hold}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: small expendable pods go if together they end it
settings: {expendable: [metadata.namespace=ci], age-weight: 1}
protect: {pods: [app=notebook]}
node: {ram: 16Gi, available: 100Mi}
pods:
  ci/old: {request: 300Mi, ram: 300Mi, age: 1h}
  ci/young: {request: 300Mi, ram: 300Mi, age: 1m}
  notebook: {request: 1Gi, ram: 14Gi, labels: {app: notebook}}
expect: {victim: ci/young, reasons: {pods: {ci/young: together with others}}}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: nothing expendable goes on a calm node
settings: {expendable: [metadata.namespace=ci]}
node: {ram: 16Gi}
pods:
  ci/job: {request: 2Gi, ram: 2Gi}
expect: {offenders: []}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: nothing expendable goes for a daemon
settings: {expendable: [metadata.namespace=ci]}
node: {ram: 16Gi, system: 13.7Gi}
pods:
  ci/job: {request: 2Gi, ram: 2Gi}
expect: {cause: system, victim: none, offenders: []}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: the younger expendable pod goes although the older is a little larger, but not one that is far too small
settings: {expendable: [role=ci], age-weight: 1}
protect: {pods: [role=notebook]}
node: {ram: 8Gi, system: 256Mi}
pods:
  notebook: {request: 1Gi, ram: 5Gi, growth: 20Mi/s, labels: {role: notebook}}
  other: {request: 2Gi, ram: 700Mi}
  old: {request: 400Mi, ram: 380Mi, age: 2h, labels: {role: ci}}
  young: {request: 400Mi, ram: 350Mi, age: 10m, labels: {role: ci}}
  tiny: {request: 400Mi, ram: 60Mi, age: 1m, labels: {role: ci}}
for: 5s
steps:
  # Another pod's rise makes the room that should be spared larger than any of them.
  - pods: {other: {ram: 1Gi}}
    for: 21s
    expect: {level: hard, victim: young, reasons: {pods: {young: caused by default/notebook}}}
