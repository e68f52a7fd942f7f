"""A policy file can be replaced on a running agent, and a bad one leaves the node protected."""

import hashlib
import time
from dataclasses import replace

from harness import policies
from harness.agent import ENFORCE, POLICY_FILE, Agent
from harness.node import Node
from harness.trial import Trial
from harness.workloads import Pod

# Compiling a policy is slow on an emulated CPU.
RELOAD_SECONDS = 60
RESERVED = Pod("reserved", "cold=600 rest=1000", limit=640, guaranteed=True)
# Too much beside RESERVED, and no shortage without it.
GROWER = Pod("first", "hot=10 leak=30 max=950")


def refused_looping_and_replaced(trial: Trial) -> None:
    """One shortage three times: after bad files, under a looping policy, under a new one."""
    ranking, loops_later = policies.build("largest-request"), policies.build("looping")
    bad_files = {"truncated": ranking[: len(ranking) // 2], "looping": policies.build("looping", "always")}
    node = trial.boot()
    node.create(RESERVED)
    node.machine.write(POLICY_FILE, policies.built_in("weighted"))
    agent = trial.start_agent(ENFORCE | {"policy": POLICY_FILE})
    node.wait_until_holds(RESERVED.name, 600, 60)

    for name, content in bad_files.items():
        written_at = time.time()
        node.machine.write(POLICY_FILE, content)
        agent.wait_for_record("reload refused", RELOAD_SECONDS, after=written_at)
        trial.expect(len(agent.records("policy loaded")) == 1, f"the {name} file was loaded")
    _expect_victim(trial, node, GROWER, victim=GROWER.name, policy="weighted")
    trial.expect(not agent.records("policy fault"), "a refused policy was consulted")

    _load(node, agent, loops_later)
    _expect_victim(trial, node, replace(GROWER, name="second"), victim="second", policy="weighted")
    trial.expect(agent.records("policy fault"), "the policy never looped")

    _load(node, agent, ranking)
    _expect_victim(trial, node, replace(GROWER, name="third"), victim=RESERVED.name, policy="largest-request")
    trial.note("chosen by the policy that was kept, the fallback, then the new policy")
    trial.stay_quiet()


def _expect_victim(trial: Trial, node: Node, cause: Pod, victim: str, policy: str) -> None:
    node.start(cause)
    chooser = trial.expect_eviction(victim, 90)["policy"]
    trial.expect(chooser == policy, f"{chooser} chose {victim}, not {policy}")


def _load(node: Node, agent: Agent, policy: bytes) -> None:
    node.machine.write(POLICY_FILE, policy)
    agent.wait_for_record("policy loaded", RELOAD_SECONDS, digest=hashlib.sha256(policy).hexdigest())
