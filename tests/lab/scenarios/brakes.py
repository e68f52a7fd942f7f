"""No brake outlives its reason."""

from harness import helm
from harness.agent import ENFORCE, WATCHING_SECONDS, Agent
from harness.node import Node
from harness.processes import wait_for
from harness.saved_node import Kind
from harness.trial import Trial
from harness.workloads import Pod

DAEMON = "leaky-daemon"
DAEMON_HIGH = f"/sys/fs/cgroup/system.slice/{DAEMON}.service/memory.high"


def leak_behind_a_budget(node: Node, agent: Agent) -> None:
    """Starts one, and waits until its eviction has been refused and a brake holds it."""
    node.shield("shielded")
    node.start(Pod("shielded", "hot=10 leak=50", request=100))
    agent.wait_for_record("decision", 150, hold="refused")
    wait_for("a brake", node.brakes, 5)


def crash(trial: Trial) -> None:
    """A brake is found again after SIGKILL, and goes at a change of mode and at shutdown."""
    node = trial.restore(Kind.CROWDED)
    agent = trial.start_agent()
    trial.stay_quiet(WATCHING_SECONDS)
    leak_behind_a_budget(node, agent)
    agent.signal("KILL")
    trial.stay_quiet(5)
    trial.expect(len(node.brakes()) == 1, "the brake did not outlast the agent")
    restarted_at = agent.restart()
    agent.wait_for_record("brake", 60, after=restarted_at, state="set")
    trial.stay_quiet()
    trial.expect(len(node.brakes()) == 1, "the new agent let the leak go, or braked another pod")

    # The leak stands still while no agent runs, so that the node outlasts having no brake.
    node.machine.run("pkill -STOP -x shielded")
    agent.stop()
    trial.expect(not node.brakes(), "a brake outlasted the shutdown")
    restarted_at = agent.restart()
    agent.wait_for_record("decision", 60, after=restarted_at)
    node.machine.run("pkill -CONT -x shielded")
    wait_for("a brake again", node.brakes, 60)
    node.machine.run("pkill -STOP -x shielded")
    agent.signal("KILL")
    agent.configure(ENFORCE | {"mode": "observe"})
    agent.restart()
    wait_for("an observing agent to release the brake", lambda: not node.brakes(), 60)


def daemon_under_systemd(trial: Trial) -> None:
    """A daemon's brake comes back when systemd overwrites it, and ends in the unit's own MemoryHigh."""
    node = trial.restore(Kind.CROWDED)
    agent = trial.start_agent()
    trial.stay_quiet(WATCHING_SECONDS)
    run = node.machine.run
    run(f"systemd-run --unit {DAEMON} --property MemoryHigh=8G --property MemorySwapMax=0 hog leak=50")
    brake = agent.wait_for_record("brake", 90, state="set")
    trial.expect(DAEMON in brake["subject"], f"it braked {brake['subject']}")
    trial.stay_quiet()
    run(f"systemctl set-property --runtime {DAEMON} MemoryHigh=9G")
    wait_for("the brake to come back", lambda: int(run(f"cat {DAEMON_HIGH}")) < 2 << 30, 10)
    run(f"systemctl kill --signal STOP {DAEMON}")
    agent.wait_for_record("brake", 60, state="released")
    wait_for("the unit's own limit", lambda: int(run(f"cat {DAEMON_HIGH}")) == 9 << 30, 10)


def uninstall(trial: Trial) -> None:
    """The chart's agent brakes a leak from its pod, and helm uninstall leaves no brake."""
    image = helm.build_image()
    node = trial.boot(helm.KUBELET)
    helm.prepare_cluster(node, image)
    agent = helm.Release(node)
    agent.start({"config": ENFORCE})
    node.wait_until_all_started()
    leak_behind_a_budget(node, agent)
    node.machine.run("pkill -STOP -x shielded")
    trial.expect(len(node.brakes()) == 1, "no brake was in force at the uninstall")
    agent.stop()
    trial.expect(not node.brakes(), "a brake outlasted the uninstall")
