"""The image and the chart, from `helm install` to `helm uninstall`."""

import base64
import hashlib
import http.client
import json
import tempfile
from urllib.parse import urlencode

from harness import helm, policies
from harness.agent import CHART_TAINT, ENFORCE
from harness.json_lines import Json
from harness.node import Node
from harness.paths import BINARY
from harness.processes import background, free_port, run, run_raw, wait_for
from harness.trial import Trial
from harness.workloads import NODE_NAME

from . import small

# Soft pressure at once, and no eviction for an hour: the taint, and nothing else.
TAINTING: Json = {"default.soft-headroom": "99%", "default.soft-grace-seconds": 3600}


def release(trial: Trial) -> None:
    """Helm installs the image; B; Prometheus; an upgrade to a custom policy; an uninstall under the taint."""
    image, policy = helm.build_image(), policies.build("largest-request")
    node = trial.boot(helm.KUBELET)
    helm.prepare_cluster(node, image)
    agent = helm.Release(node)
    agent.start({"config": ENFORCE})
    trial.adopt(agent)
    node.wait_until_all_started()
    wait_for("the kubelet's config", lambda: "kubelet_config_known 1" in agent.get("/metrics"), 30)
    agent.wait_for_record("the PSI trigger is armed", 30)
    niceness = node.machine.run("ps -o nice= -p $(pgrep -of '^/swapwarden agent --config')")
    trial.expect(int(niceness) < 0, "the agent could not raise its CPU priority")
    prometheus = _start_prometheus(trial, node, agent.port)

    node.start(small.B)
    decision = trial.expect_eviction("subject", 150)
    swap = max(usage.swap for usage in node.usage("subject"))
    trial.expect(swap >= 300, "it went before it had used half of its allowance")
    trial.note(f"{decision['pressure']} {decision['signal']}; {swap:.0f} MiB swapped")

    config = ENFORCE | {"policy": "mine.wasm", "settings": TAINTING}
    node.annotate("over-request", {"swapwarden.io/swap": "disabled"})
    agent.apply("upgrade", {"config": config, "policies": {"mine": base64.b64encode(policy).decode()}})
    _check_dashboard(trial, prometheus)
    run_raw(helm.tool("promtool", "promtool"), "check", "metrics", stdin=agent.get("/metrics").encode())
    _check_inspect_port(trial, node, agent)
    agent.wait_for_record("policy loaded", 120, digest=hashlib.sha256(policy).hexdigest())
    agent.wait_for_record("decision", 30, policy="largest-request", pressure="soft")
    limit = node.machine.run(f"cat {node.cgroup('over-request')}/memory.swap.max")
    trial.expect(limit == "0", "the pod could not write a swap limit")
    wait_for("the taint", lambda: node.taint_history(CHART_TAINT)[-1], 30)


def _check_inspect_port(trial: Trial, node: Node, agent: helm.Release) -> None:
    connect = f"bash -c ': < /dev/tcp/{agent.pod['status']['podIP']}/9736' 2>&1 || true"
    trial.expect("refused" in node.machine.run(connect), "the inspect port is open on the pod's address")
    cluster = ("--node", NODE_NAME, "--kubeconfig", node.api.kubeconfig, "--request-timeout", "60s")
    report = run(BINARY, "doctor", "-o", "json", *cluster)
    (node.logs / "doctor.json").write_text(report)
    unknown = [one["check"] for one in json.loads(report)["findings"] if one["severity"] == "unknown"]
    trial.expect(not unknown, f"from its pod the agent cannot check {', '.join(unknown)}")
    saved = json.loads(run(BINARY, "recordings", "list", "-o", "json", *cluster))["recordings"]
    trial.expect(saved, "the eviction was not recorded")


def _start_prometheus(trial: Trial, node: Node, target: int) -> int:
    scrape = {
        "job_name": "swapwarden",
        "static_configs": [{"targets": [f"127.0.0.1:{target}"], "labels": {"node": NODE_NAME}}],
    }
    config, port = node.logs / "prometheus.json", free_port()
    config.write_text(json.dumps({"global": {"scrape_interval": "5s"}, "scrape_configs": [scrape]}))
    data = trial.stack.enter_context(tempfile.TemporaryDirectory(prefix="swapwarden-lab-"))
    flags = (
        f"--config.file={config}",
        f"--storage.tsdb.path={data}",
        f"--web.listen-address=127.0.0.1:{port}",
    )
    trial.stack.enter_context(
        background(node.logs / "prometheus.log", helm.tool("lab-tools", "prometheus"), *flags)
    )
    return port


def _check_dashboard(trial: Trial, port: int) -> None:
    panels = json.loads((helm.CHART / "files/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    for query in queries:
        filled = query.replace("$node", NODE_NAME).replace("$__rate_interval", "2m")
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
        connection.request("GET", "/api/v1/query?" + urlencode({"query": filled}))
        answer = json.load(connection.getresponse())
        connection.close()
        values = [series["value"][1] for series in answer.get("data", {}).get("result", [])]
        trial.expect(values and "NaN" not in values, f"no data for {query}: {answer.get('error', values)}")
    trial.note(f"{len(queries)} dashboard queries")
