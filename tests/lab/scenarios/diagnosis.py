"""`doctor` and its remedies, a balloon, and the flight recorder."""

import json
import tempfile
from pathlib import Path

from harness import host
from harness.json_lines import Json
from harness.node import KUBELET_CONFIG, Node
from harness.paths import BINARY
from harness.processes import run, wait_for
from harness.trial import Trial
from harness.workloads import BYSTANDERS, NODE_NAME, Pod

from . import small

KUBELET_FILE = "/etc/kubernetes/kubelet.yaml"
CRYPTSETUP = ("systemd-cryptsetup", "libcryptsetup12", "libdevmapper1.02.1", "dmsetup", "libjson-c5")
# Their remedies need another disk and other requests.
BEYOND_A_SCRIPT = "swap-disk,swap-unreachable"


def remedies(trial: Trial) -> None:
    """On a badly set-up node, the script from `doctor --remedies` clears its findings."""
    node = trial.boot(kubelet={"memorySwap": {}, "evictionHard": {"memory.available": "300Mi"}})
    machine = node.machine
    machine.write("/usr/local/bin/swapwarden", BINARY.read_bytes(), mode=0o755)
    _install(node, CRYPTSETUP)
    node.wait_until_all_started()
    # As kubeadm writes it, and with a change that would stop the kubelet at its next start.
    config = json.loads(machine.read(KUBELET_FILE)) | {"failSwapOn": True}
    machine.write(KUBELET_FILE, _block_yaml(config))
    machine.run("sysctl vm.swappiness=0")
    expected = {"system-swap", "io-latency", "swappiness", "swap-encrypted", "balloon"}
    _apply_remedies(trial, node, expected | {"fail-swap-on", "swap-behavior", "eviction-threshold"})

    # The same through drop-in files, for a kubelet that has a folder for them.
    machine.write(KUBELET_FILE, json.dumps(config | {"failSwapOn": False}))
    machine.run(
        "mkdir /etc/kubelet.d && sed -i 's,--config ,--config-dir=/etc/kubelet.d &,' "
        "/etc/systemd/system/kubelet.service && systemctl daemon-reload && systemctl restart kubelet"
    )
    _apply_remedies(trial, node, {"swap-behavior", "eviction-threshold"})

    ranked = json.loads(machine.run("swapwarden rank / --output json"))["pods"]
    requests = {pod["name"]: pod["requestBytes"] >> 20 for pod in ranked}
    stated = {pod.name: pod.request or pod.limit or 0 for pod in BYSTANDERS}
    trial.expect(requests == stated, f"with no cluster, rank found {requests}")


def _apply_remedies(trial: Trial, node: Node, expected: set[str]) -> None:
    def doctor(flags: str) -> str:
        # It exits with 1 when it finds an error.
        return node.machine.run(f"swapwarden doctor / --accept {BEYOND_A_SCRIPT} {flags} || [ $? = 1 ]")

    def results() -> dict[str, str]:
        findings = json.loads(doctor("--output json"))["findings"]
        return {one["check"]: one["severity"] for one in findings if not one["accepted"]}

    found = {check for check, severity in results().items() if severity in ("warning", "error")}
    trial.expect(found == expected, f"doctor found {sorted(found)}")
    node.machine.write("/root/remedies.sh", doctor("--remedies") + "\n")
    (node.logs / f"remedies-{len(expected)}.log").write_text(node.machine.run("sh -x /root/remedies.sh 2>&1"))
    in_force = wait_for("the kubelet to come back", lambda: _configz(node), 60)
    after = results()
    left = [
        check for check in after if after[check] != "ok" and (check in found or after[check] != "unknown")
    ]
    trial.expect(not left, f"the remedies left {left}")
    trial.expect(in_force["memorySwap"] == KUBELET_CONFIG["memorySwap"], "the kubelet is not on LimitedSwap")
    hard = in_force["evictionHard"]
    trial.expect(
        len(hard) == 5 and hard["memory.available"] == "100Mi", f"the kubelet's thresholds are {hard}"
    )
    trial.note(f"{len(found) - len(left)} of {len(found)} findings cleared")


def _configz(node: Node) -> Json:
    port = node.api.get(f"/api/v1/nodes/{NODE_NAME}")["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"]
    answer = node.api.kubectl(
        f"--server=https://127.0.0.1:{port}", "--insecure-skip-tls-verify", "get", "--raw", "/configz"
    )
    config: Json = json.loads(answer)["kubeletconfig"]
    return config


def _block_yaml(config: Json) -> str:
    lines = []
    for key, value in config.items():
        if isinstance(value, dict) and value:
            lines += [f"{key}:", *(f"  {name}: {json.dumps(item)}" for name, item in value.items())]
        else:
            lines.append(f"{key}: {json.dumps(value)}")
    return "\n".join(lines) + "\n"


def _install(node: Node, packages: tuple[str, ...]) -> None:
    """Unpacks Debian packages in the guest, which has their index but cannot reach a mirror."""
    wanted = " ".join(f"-e 'Package: {name}'" for name in packages)
    index = node.machine.run(f"grep -hFx -A 30 {wanted} /var/lib/apt/lists/*_Packages")
    mirror = host.debian_mirror().rstrip("/")
    for name in packages:
        lines = index.split(f"Package: {name}\n")[1].split("\n\n")[0].splitlines()
        fields = dict(line.split(": ", 1) for line in lines if ": " in line)
        with tempfile.TemporaryDirectory() as folder:
            package = Path(folder) / "package.deb"
            url, checksum = f"{mirror}/{fields['Filename']}", f"SHA256:{fields['SHA256']}"
            run("/usr/lib/apt/apt-helper", "download-file", url, package, checksum)
            node.machine.write(f"/root/{name}.deb", package.read_bytes())
        node.machine.run(f"dpkg-deb --extract /root/{name}.deb /")
    node.machine.run("udevadm control --reload")


def balloon(trial: Trial) -> None:
    """A balloon squeezes the node: it is named as the cause, and nobody goes."""
    # Well over its request, and with no swap: the obvious scapegoat.
    node = trial.boot(bystanders=[*BYSTANDERS, Pod("large", "hot=10 cold=300 rest=1000")])
    node.wait_until_holds("large", 300, 60)
    agent = trial.start_agent()
    for size in range(1300, 600, -25):
        node.machine.monitor(f"balloon {size}")
        trial.stay_quiet(1)
        if agent.records("decision", cause="balloon"):
            break
    held = agent.wait_for_record("decision", 30, cause="balloon", action="hold")
    events = "/api/v1/events?fieldSelector=reason%3DBalloonInflated"
    wait_for("a BalloonInflated Event", lambda: node.api.get(events)["items"], 15)
    trial.stay_quiet()
    findings = json.loads(node.machine.run("swapwarden doctor / --output json"))["findings"]
    taken = next(one for one in findings if one["check"] == "balloon")["evidence"]["sizeBytes"] >> 20
    trial.expect(taken == 2048 - size, f"doctor saw {taken} MiB of a balloon of {2048 - size} MiB")
    causes = {record["cause"] for record in agent.records("decision") if "cause" in record}
    trial.expect(causes == {"balloon"}, f"the agent blamed {sorted(causes)}")
    trial.note(f"{taken} MiB balloon; {held['reason']}")


def recorded_leak(trial: Trial) -> None:
    """Scenario B is recorded, fetched by port-forward, and replays to the agent's own decisions."""
    node = trial.boot()
    node.machine.run(
        "sed -i 's,--listen ,--recordings /var/lib/swapwarden &,' /etc/systemd/system/swapwarden.service"
        " && systemctl daemon-reload"
    )
    agent = trial.start_agent()
    # The agent is no pod here. A port-forward to this one, on the host's network, reaches its loopback.
    manifest = Pod("agent", "hot=1 rest=1000", labels={"app.kubernetes.io/name": "swapwarden"}).manifest()
    manifest["spec"] |= {"serviceAccountName": "swapwarden", "automountServiceAccountToken": False}
    node.api.create("/api/v1/namespaces/swapwarden/pods", manifest)
    live = ["--node", NODE_NAME, "--kubeconfig", str(node.api.kubeconfig)]
    wait_for("a sample by port-forward", lambda: run(BINARY, "rank", *live), 60)
    node.start(small.B)
    decision = trial.expect_eviction("subject", seconds=150)
    trial.stay_quiet()

    recording = node.logs / "recording.jsonl.gz"
    run(BINARY, "recordings", "fetch", "--out", recording, *live)
    replay = json.loads(run(BINARY, "replay", recording, "--output", "json"))
    policy = replay["policies"][0]
    trial.expect(policy["sameAsAgent"], "the replay ran another policy")
    exact = policy["matchingRounds"] == len(replay["timeline"])
    trial.expect(exact, f"only {policy['matchingRounds']} of {len(replay['timeline'])} rounds replay exactly")
    first = policy["firstAction"] or {"reason": ""}
    trial.expect(
        first["reason"].startswith(decision["reason"]), "the replay evicts otherwise than the log says"
    )
    trial.expect(len(agent.records("recording saved")) == 1, "there was not exactly one recording")
    trial.note(f"{policy['matchingRounds']} rounds replay exactly from {recording.stat().st_size >> 10} KiB")
