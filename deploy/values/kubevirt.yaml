# Hosts of KubeVirt VMs, with the kubelet on LimitedSwap. To act, add: --set config.mode=enforce
# Every such host has this label. Its value turns false when virt-handler stalls, as it may under pressure.
nodeMatchExpressions:
  - {key: kubevirt.io/schedulable, operator: Exists}

config:
  settings:
    # Among offenders, VMs go last: a migration is slow, and reads the guest's swap back.
    evict-last: [kubevirt.io=virt-launcher]
    # Early enough for a live migration to finish.
    soft-headroom: 5%
    soft-grace-seconds: 60
  protect:
    daemonSetNamespaces: [kube-system, kubevirt, openshift-cnv]
  eviction:
    # Either would power off a VM that could have migrated.
    bypassBudgets: false
    killWhenApiUnreachable: false
    migrationWaitSeconds: 900
    maxPerMinute: 2
