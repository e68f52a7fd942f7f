# For promtool. Each alert has to fire for the node `bad`, and for no other.
rule_files: [rules.json]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="swapwarden", node="bad"}', values: 0x20}
      - {series: 'up{job="swapwarden", node="restarting"}', values: 1x10 0x9}
      - {series: 'up{job="other", node="other"}', values: 0x20}
    alert_rule_test:
      - alertname: SwapwardenAgentDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {node: bad, job: swapwarden, severity: warning}
            exp_annotations: {summary: "The agent on bad does not answer."}
  - interval: 1m
    input_series:
      - {series: 'swapwarden_pressure_level{node="bad"}', values: 1x8 2x11}
      - {series: 'swapwarden_pressure_level{node="brief"}', values: 0x10 2x9}
    alert_rule_test:
      - alertname: SwapwardenPressureLasts
        eval_time: 15m
        exp_alerts:
          - exp_labels: {node: bad, severity: warning}
            exp_annotations: {summary: "bad has been short of memory for 10 minutes."}
  - interval: 1m
    input_series:
      - {series: 'swapwarden_holding{node="bad", reason="refused"}', values: 0x5 1x34}
      - {series: 'swapwarden_holding{node="observing", reason="refused"}', values: 0x5 1x34}
      - {series: 'swapwarden_holding{node="evicting", reason="refused"}', values: 0x25 1 0x13}
      - {series: 'swapwarden_pressure_level{node="bad"}', values: 0x5 2x34}
      - {series: 'swapwarden_pressure_level{node="observing"}', values: 0x5 2x34}
      - {series: 'swapwarden_pressure_level{node="evicting"}', values: 0x5 2x34}
      - {series: 'swapwarden_policy_info{node="bad", mode="enforce"}', values: 1x40}
      - {series: 'swapwarden_policy_info{node="observing", mode="observe"}', values: 1x40}
      - {series: 'swapwarden_policy_info{node="evicting", mode="enforce"}', values: 1x40}
    alert_rule_test:
      - alertname: SwapwardenEvictionHeld
        eval_time: 30m
        exp_alerts:
          - exp_labels: {node: bad, reason: refused, severity: critical}
            exp_annotations: {summary: "bad is running out of memory, and the agent holds: refused."}
  - interval: 1m
    input_series:
      - {series: 'swapwarden_evictions_total{node="bad", method="evict"}', values: 0x50 4x20}
      - {series: 'swapwarden_evictions_total{node="three", method="evict"}', values: 0x50 3x20}
      - {series: 'swapwarden_evictions_total{node="three", method="kill"}', values: 0x50 3x20}
      - {series: 'swapwarden_evictions_total{node="observing", method="observed"}', values: 0x50 9x20}
    alert_rule_test:
      - alertname: SwapwardenEvictsOften
        eval_time: 65m
        exp_alerts:
          - exp_labels: {node: bad, severity: warning}
            exp_annotations: {summary: "The agent on bad has evicted more than three pods in an hour."}
  - interval: 1m
    input_series:
      - {series: 'swapwarden_policy_faults_total{node="bad", role="active"}', values: 0x10 1x9}
      - {series: 'swapwarden_policy_faults_total{node="shadow", role="shadow"}', values: 0+1x20}
    alert_rule_test:
      - alertname: SwapwardenPolicyFails
        eval_time: 15m
        exp_alerts:
          - exp_labels: {node: bad, severity: warning}
            exp_annotations: {summary: "The policy fails on bad. See the PolicyFault Event."}
  - interval: 1m
    input_series:
      - {series: 'swapwarden_config_in_force{node="bad"}', values: 0x20}
      - {series: 'swapwarden_config_in_force{node="mended"}', values: 0x10 1x9}
    alert_rule_test:
      - alertname: SwapwardenConfigRefused
        eval_time: 15m
        exp_alerts:
          - exp_labels: {node: bad, severity: warning}
            exp_annotations: {summary: "The agent on bad refused its config. See the ReloadRefused Event."}
  - interval: 1m
    input_series:
      - {series: 'swapwarden_kubelet_config_known{node="bad"}', values: 0x20}
      - {series: 'swapwarden_kubelet_config_known{node="starting"}', values: _x13 0x6}
    alert_rule_test:
      - alertname: SwapwardenKubeletConfigUnknown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {node: bad, severity: warning}
            exp_annotations: {summary: "The agent on bad does not know the kubelet's swap behaviour."}
  - interval: 1m
    input_series:
      - {series: 'swapwarden_swap_limit_writes_total{node="bad", reason="failed"}', values: 0+1x20}
      - {series: 'swapwarden_swap_limit_writes_total{node="once", reason="failed"}', values: 0x12 1x7}
      - {series: 'swapwarden_swap_limit_writes_total{node="busy", reason="drift"}', values: 0+1x20}
    alert_rule_test:
      - alertname: SwapwardenLimitWritesFail
        eval_time: 15m
        exp_alerts:
          - exp_labels: {node: bad, severity: warning}
            exp_annotations: {summary: "The agent on bad cannot write swap limits."}
  - interval: 1m
    input_series:
      - {series: 'swapwarden_api_errors_total{node="bad", request="taint"}', values: 0+1x20}
      - {series: 'swapwarden_api_errors_total{node="once", request="watch"}', values: 0x12 1x7}
    alert_rule_test:
      - alertname: SwapwardenApiErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {node: bad, request: taint, severity: warning}
            exp_annotations: {summary: "The API server keeps failing taint requests from bad."}
  - interval: 1m
    input_series:
      - {series: 'swapwarden_doctor_finding{node="bad", check="cgroup-v2", severity="error", accepted="false"}', values: 1x20}
      - {series: 'swapwarden_doctor_finding{node="accepted", check="cgroup-v2", severity="error", accepted="true"}', values: 1x20}
      - {series: 'swapwarden_doctor_finding{node="warned", check="cgroup-v2", severity="warning", accepted="false"}', values: 1x20}
    alert_rule_test:
      - alertname: SwapwardenNodeUnfit
        eval_time: 20m
        exp_alerts:
          - exp_labels: {node: bad, check: cgroup-v2, severity: warning}
            exp_annotations: {summary: "The check cgroup-v2 fails. Run: swapwarden doctor --node bad"}
  - interval: 1m
    input_series:
      - {series: 'swapwarden_longest_brake_seconds{node="bad"}', values: 0x5 0+60x4}
      - {series: 'swapwarden_longest_brake_seconds{node="evicting"}', values: 0x7 40 0}
    alert_rule_test:
      - alertname: SwapwardenBrakeLasts
        eval_time: 9m
        exp_alerts:
          - exp_labels: {node: bad, severity: critical}
            exp_annotations: {summary: "A brake holds a leak on bad that the agent may not evict. If it goes on, it is capped and killed, or frozen. See the Braked Event."}

  - interval: 1m
    input_series:
      - {series: 'swapwarden_stopped_causes{node="bad"}', values: 0x2 1}
      - {series: 'swapwarden_stopped_causes{node="calm"}', values: 0x3}
    alert_rule_test:
      - {alertname: SwapwardenCauseStopped, eval_time: 2m, exp_alerts: []}
      - alertname: SwapwardenCauseStopped
        eval_time: 3m
        exp_alerts:
          - exp_labels: {node: bad, severity: critical}
            exp_annotations: {summary: "A leak on bad has got past its brake. It is frozen, or capped so that the kernel kills it alone. See the Frozen or Capped Event."}
  - interval: 1m
    input_series:
      - {series: 'swapwarden_pod_memory_stall_seconds_total{node="bad", namespace="a", pod="slow"}', values: 0+20x10}
      - {series: 'swapwarden_pod_memory_stall_seconds_total{node="woke", namespace="a", pod="once"}', values: 0x3 40x6}
    alert_rule_test:
      - {alertname: SwapwardenPodsWaitForMemory, eval_time: 5m, exp_alerts: []}
      - alertname: SwapwardenPodsWaitForMemory
        eval_time: 10m
        exp_alerts:
          - exp_labels: {node: bad, severity: warning}
            exp_annotations: {summary: "For 5 minutes, pods on bad have waited for memory for over a quarter of their time."}
  - interval: 1m
    input_series:
      - {series: 'swapwarden_node_swap_used_bytes{node="bad"}', values: 95x15}
      - {series: 'swapwarden_node_swap_capacity_bytes{node="bad"}', values: 100x15}
      - {series: 'swapwarden_node_swap_used_bytes{node="dense"}', values: 85x15}
      - {series: 'swapwarden_node_swap_capacity_bytes{node="dense"}', values: 100x15}
      - {series: 'swapwarden_node_swap_used_bytes{node="none"}', values: 0x15}
      - {series: 'swapwarden_node_swap_capacity_bytes{node="none"}', values: 0x15}
    alert_rule_test:
      - alertname: SwapwardenSwapFills
        eval_time: 15m
        exp_alerts:
          - exp_labels: {node: bad, severity: warning}
            exp_annotations: {summary: "The swap of bad is more than nine tenths full."}
  - interval: 1m
    input_series:
      - {series: 'swapwarden_node_full{node="bad"}', values: 1x70}
      - {series: 'swapwarden_node_full{node="morning"}', values: 0x40 1x29}
    alert_rule_test:
      - alertname: SwapwardenNodeStaysFull
        eval_time: 70m
        exp_alerts:
          - exp_labels: {node: bad, severity: warning}
            exp_annotations: {summary: "bad has taken no pods for an hour, though their requests may fit. See the NodeFull Event."}
