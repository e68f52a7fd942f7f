# CI jobs go first, youngest first. An active notebook never goes. JVMs get no swap.
apiVersion: swapwarden.io/v1
mode: enforce
eviction: {bypassBudgets: false, killWhenApiUnreachable: false}
protect:
  pods: ["role=notebook,state=active"]
settings:
  expendable: [role=ci]
  age-weight: 1
  swap-for: {runtime=jvm: none}
