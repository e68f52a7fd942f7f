# These expect the labels job="swapwarden" and node, which the chart's PodMonitor gives.
groups:
  - name: swapwarden
    rules:
      - alert: SwapwardenAgentDown
        expr: up{job="swapwarden"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.node }} does not answer."
      - alert: SwapwardenPressureLasts
        expr: max by (node) (swapwarden_pressure_level) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has been short of memory for 10 minutes."
      - alert: SwapwardenEvictionHeld
        # Over two minutes, since each retry of a refused eviction interrupts the hold.
        expr: >-
          max by (node, reason) (max_over_time(swapwarden_holding[2m])) == 1
          and on (node) swapwarden_pressure_level == 2
          and on (node) swapwarden_policy_info{mode="enforce"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} is running out of memory, and the agent holds: {{ $labels.reason }}."
      - alert: SwapwardenBrakeLasts
        # A brake that leads to an eviction ends well before this.
        expr: max by (node) (swapwarden_longest_brake_seconds) > 120
        labels: {severity: critical}
        annotations:
          summary: "A brake holds a leak on {{ $labels.node }} that the agent may not evict. If it goes on, it is capped and killed, or frozen. See the Braked Event."
      - alert: SwapwardenCauseStopped
        expr: max by (node) (swapwarden_stopped_causes) > 0
        labels: {severity: critical}
        annotations:
          summary: "A leak on {{ $labels.node }} has got past its brake. It is frozen, or capped so that the kernel kills it alone. See the Frozen or Capped Event."
      - alert: SwapwardenPodsWaitForMemory
        # A pod that wakes waits for some seconds, which is far less than this.
        expr: count by (node) (rate(swapwarden_pod_memory_stall_seconds_total[2m]) > 0.25)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "For 5 minutes, pods on {{ $labels.node }} have waited for memory for over a quarter of their time."
      - alert: SwapwardenSwapFills
        expr: max by (node) (swapwarden_node_swap_used_bytes / (swapwarden_node_swap_capacity_bytes > 0)) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The swap of {{ $labels.node }} is more than nine tenths full."
      - alert: SwapwardenNodeStaysFull
        expr: max by (node) (swapwarden_node_full) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has taken no pods for an hour, though their requests may fit. See the NodeFull Event."
      - alert: SwapwardenEvictsOften
        expr: sum by (node) (increase(swapwarden_evictions_total{method=~"evict|delete|migrate"}[1h])) > 3.5
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.node }} has evicted more than three pods in an hour."
      - alert: SwapwardenPolicyFails
        expr: sum by (node) (increase(swapwarden_policy_faults_total{role="active"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The policy fails on {{ $labels.node }}. See the PolicyFault Event."
      - alert: SwapwardenConfigRefused
        expr: max by (node) (swapwarden_config_in_force) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.node }} refused its config. See the ReloadRefused Event."
      - alert: SwapwardenKubeletConfigUnknown
        expr: max by (node) (swapwarden_kubelet_config_known) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.node }} does not know the kubelet's swap behaviour."
      - alert: SwapwardenLimitWritesFail
        expr: sum by (node) (increase(swapwarden_swap_limit_writes_total{reason="failed"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.node }} cannot write swap limits."
      - alert: SwapwardenApiErrors
        expr: sum by (node, request) (increase(swapwarden_api_errors_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The API server keeps failing {{ $labels.request }} requests from {{ $labels.node }}."
      - alert: SwapwardenNodeUnfit
        expr: max by (node, check) (swapwarden_doctor_finding{severity="error", accepted="false"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The check {{ $labels.check }} fails. Run: swapwarden doctor --node {{ $labels.node }}"
