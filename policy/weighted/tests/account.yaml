apiVersion: swapwarden.io/v1
kind: PolicyTest
name: seven replicas leak, and a steady database stays
node: {ram: 16Gi}
pods:
  db: {request: 2Gi, ram: 6Gi, priority: 1000}
  web0: {request: 256Mi, ram: 512Mi, growth: 4Mi/s}
  web1: {request: 256Mi, ram: 512Mi, growth: 4Mi/s}
  web2: {request: 256Mi, ram: 512Mi, growth: 4Mi/s}
  web3: {request: 256Mi, ram: 512Mi, growth: 4Mi/s}
  web4: {request: 256Mi, ram: 512Mi, growth: 4Mi/s}
  web5: {request: 256Mi, ram: 512Mi, growth: 4Mi/s}
  web6: {request: 256Mi, ram: 512Mi, growth: 4Mi/s}
for: 213s
throughout: {spared: [db]}
expect: {level: hard}
---
# After 2i2c-org/infrastructure#2430. The figures are made up.
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a class runs the same cell at once, and one of them goes before the RAM does
node: {ram: 32Gi, system: 900Mi}
pods:
  hub/proxy: {request: 128Mi, ram: 190Mi, swapLimit: 0}
  hub/reader: {request: 1Gi, ram: 700Mi, swapLimit: 0}
  hub/teacher: {request: 1Gi, ram: 3Gi, swapLimit: 0}
  hub/user-00: {request: 1Gi, ram: 1200Mi, growth: 10Mi/s, swapLimit: 0}
  hub/user-01: {request: 1Gi, ram: 1220Mi, growth: 10Mi/s, swapLimit: 0}
  hub/user-02: {request: 1Gi, ram: 1240Mi, growth: 10Mi/s, swapLimit: 0}
  hub/user-03: {request: 1Gi, ram: 1260Mi, growth: 10Mi/s, swapLimit: 0}
  hub/user-04: {request: 1Gi, ram: 1280Mi, growth: 10Mi/s, swapLimit: 0}
  hub/user-05: {request: 1Gi, ram: 1300Mi, growth: 10Mi/s, swapLimit: 0}
  hub/user-06: {request: 1Gi, ram: 1320Mi, growth: 10Mi/s, swapLimit: 0}
  hub/user-07: {request: 1Gi, ram: 1340Mi, growth: 10Mi/s, swapLimit: 0}
  hub/user-08: {request: 1Gi, ram: 1360Mi, growth: 10Mi/s, swapLimit: 0}
  hub/user-09: {request: 1Gi, ram: 1380Mi, growth: 10Mi/s, swapLimit: 0}
  hub/user-10: {request: 1Gi, ram: 1400Mi, growth: 10Mi/s, swapLimit: 0}
  hub/user-11: {request: 1Gi, ram: 1420Mi, growth: 10Mi/s, swapLimit: 0}
  hub/user-12: {request: 1Gi, ram: 1440Mi, growth: 10Mi/s, swapLimit: 0}
  hub/user-13: {request: 1Gi, ram: 1460Mi, growth: 10Mi/s, swapLimit: 0}
# 9.2Gi is free, and goes at 140Mi/s: it would be gone at 67 s.
for: 50s
throughout: {victim: none}
steps:
  - for: 16s
    throughout: {spared: [hub/proxy, hub/reader, hub/teacher]}
    expect: {action: evict, cause: pods}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: idle pods fill the swap, and the pod that needs it stays
node: {ram: 8Gi, swap: 8Gi}
pods:
  db: {request: 6Gi, ram: 7600Mi, swapLimit: 4Gi, priority: 1000}
  s0: {request: 64Mi, ram: 20Mi, swap: 2Gi, swapLimit: 2Gi, labels: {role: sandbox}}
  s1: {request: 64Mi, ram: 20Mi, swap: 2Gi, swapLimit: 2Gi, labels: {role: sandbox}}
  s2: {request: 64Mi, ram: 20Mi, swap: 2Gi, swapLimit: 2Gi, labels: {role: sandbox}}
  s3: {request: 64Mi, ram: 20Mi, swap: 2Gi, swapLimit: 2Gi, labels: {role: sandbox}}
for: 10s
throughout: {spared: [db]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a protected pod stays the cause after it has stopped growing
protect: {pods: [role=notebook]}
node: {ram: 16Gi}
pods:
  notebook: {request: 1Gi, ram: 2Gi, labels: {role: notebook}}
  ci: {request: 1Gi, ram: 4Gi}
  rest: {request: 6Gi, ram: 6Gi}
for: 2m
steps:
  - pods: {notebook: {growth: 34Mi/s}}
    for: 100s
    throughout: {spared: [ci]}
  - pods: {notebook: {growth: 0/s}}
    for: 10m
    throughout: {spared: [ci]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: so does a daemon, when a pod gives memory back and takes it again
node: {ram: 16Gi, system: 1Gi}
pods:
  web: {request: 1Gi, ram: 1536Mi}
  rest: {request: 8Gi, ram: 8Gi}
for: 2m
steps:
  - node: {systemGrowth: 26Mi/s}
    for: 200s
    throughout: {spared: [web]}
  - node: {systemGrowth: 0/s}
    for: 10m
    throughout: {spared: [web], cause: system}
  - pods: {web: {ram: 1386Mi}}
    for: 10s
  - pods: {web: {ram: 1536Mi}}
    for: 10s
    throughout: {spared: [web]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a small creep does not hide a large load
node: {ram: 16Gi}
pods:
  hog: {request: 1Gi, ram: 2Gi}
  small: {request: 64Mi, ram: 100Mi, priority: 0}
  rest: {request: 8Gi, ram: 8Gi}
for: 2m
steps:
  - pods: {hog: {growth: 100Mi/s}}
    for: 52s
    throughout: {level: none}
  - pods: {hog: {growth: 0/s}, small: {growth: 1Mi/s}}
    for: 120s
    throughout: {spared: [small]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod near its request does not make a fast leak wait
node: {ram: 16Gi}
pods:
  warm: {request: 4Gi, ram: 2048Mi, growth: 1Mi/s}
  leak: {request: 256Mi, ram: 512Mi}
  rest: {request: 10Gi, ram: 10Gi}
interval: 1s
for: 2010s
steps:
  - pods: {leak: {growth: 100Mi/s}}
    for: 12s
    expect: {victim: leak}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a new agent does not take the largest pod for a slow leak
node: {ram: 16Gi}
pods:
  db: {request: 2Gi, ram: 11Gi}
  leak: {request: 4Gi, ram: 4400Mi, growth: 1Mi/s}
for: 5s
steps:
  - for: 1s
    throughout: {spared: [db]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: an important leak with no limit costs no steady pod
node: {ram: 16Gi}
pods:
  cache: {request: 2Gi, ram: 6Gi}
  rest: {request: 8Gi, ram: 8Gi}
  leak: {request: 256Mi, ram: 200Mi, growth: 10Mi/s, priority: 1000}
for: 140s
throughout: {spared: [cache]}
expect: {victim: leak}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: the reason names the account, with the replicas of a workload on one line
node: {ram: 16Gi}
pods:
  db: {request: 2Gi, ram: 13Gi}
  web-a: &web {request: 256Mi, ram: 512Mi, growth: 10Mi/s, owner: Deployment, ownerName: web}
  web-b: *web
  web-c: *web
  cron: {request: 64Mi, ram: 128Mi, growth: 1Mi/s, priority: -10}
for: 30s
expect:
  offenders: [web-a, web-b, web-c]
  reasons:
    pressure: "the growth is 930Mi in 30 s, and rising: 900Mi by 3 pods of Deployment default/web, 30Mi by default/cron"
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: pods that have just arrived go, and not the pod that was there
node: {ram: 16Gi}
pods:
  db: {request: 2Gi, ram: 13Gi}
for: 1m
steps:
  - {pods: {first: {request: 100Mi, ram: 900Mi}}, for: 1m}
  - {pods: {second: {request: 100Mi, ram: 900Mi}}, for: 1m}
  - pods: {third: {request: 100Mi, ram: 900Mi}}
    for: 1m
    throughout: {spared: [db]}
    expect: {victim: third}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a pod that returns to its own earlier size has not grown, even after a restart of its container
node: {ram: 16Gi}
pods:
  db: {request: 2Gi, ram: 12Gi}
  cache: {request: 256Mi, ram: 1Gi}
interval: 10s
for: 1m
steps:
  - {pods: {db: {ram: 100Mi, restarts: 1}}, for: 1m}
  - {pods: {cache: {ram: 3.5Gi}}, for: 3h}
  - pods: {db: {ram: 12Gi}}
    for: 1m
    throughout: {spared: [db]}
    expect: {victim: cache}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a slow leak goes, and not the newcomer that has tipped the node over
node: {ram: 16Gi}
pods:
  rest: {request: 12Gi, ram: 12Gi}
  leak: {request: 256Mi, ram: 1Gi, growth: 2Mi/s}
interval: 5s
for: 17m
steps:
  - pods: {newcomer: {request: 64Mi, ram: 400Mi, priority: -10}}
    expect: {offenders: [leak], victim: leak}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: a protected cause is still the cause after three days
protect: {pods: [role=notebook]}
node: {ram: 16Gi}
pods:
  notebook: {request: 1Gi, ram: 2Gi, labels: {role: notebook}}
  ci: {request: 1Gi, ram: 10Gi}
interval: 1m
for: 2m
steps:
  - pods: {notebook: {ram: 5.6Gi}}
    for: 72h
    throughout: {level: hard, action: hold, offenders: [notebook]}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: where nothing explains the shortage, it is watched until half of the threshold is gone
node: {ram: 16Gi, available: 1Gi}
pods:
  db: {request: 2Gi, ram: 14Gi}
for: 5s
steps:
  - node: {available: 260Mi}
    for: 20m
    throughout: {level: soft, action: wait, reasons: {pressure: the cause is not known yet}}
  - node: {available: 250Mi}
    expect: {level: hard, victim: db}
---
apiVersion: swapwarden.io/v1
kind: PolicyTest
name: nobody goes for a pod that its limit stops while the node still has memory
node: {ram: 16Gi}
pods:
  batch: {request: 1Gi, ram: 3Gi}
  database: {request: 4Gi, limit: 12700Mi, ram: 10Gi, growth: 40Mi/s, priority: 1000}
for: 61s
throughout: {victim: none}
expect: {level: soft, reasons: {pressure: "limits stop that within 20Mi more, which fits"}}
steps:
  - pods: {database: {growth: 0/s}}
    for: 20m
    throughout: {victim: none}
