apiVersion: swapwarden.io/v1
mode: limits
protect:
  pods: ["role=notebook,state=active", {namespaces: [db]}]
brake: {pods: true, protected: true, daemons: true, maxSeconds: 600}
offload:
  pods: [metadata.namespace=notebooks]
  maxPerDay: 10Gi
swap:
  grants: [{pods: metadata.namespace=notebooks, podCap: 4Gi}]
settings:
  swap-for: {runtime=jvm: "0", metadata.namespace=notebooks: 4Gi, tier=batch: 50%}
  expendable: [metadata.namespace=ci]
  age-weight: 1
