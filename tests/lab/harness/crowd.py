"""The residents of the crowded node. Each is a Deployment, so one that is evicted comes back."""

from .node import Node
from .processes import LabError, wait_for
from .trace import KIB_PER_MIB
from .workloads import Pod, Program, steady

RAM_MIB = 3072
# MemAvailable at rest, which the scenarios' sizes rely on.
ROOM_MIB = range(1150, 1400)
LIB = "/usr/local/lib/lab"
JVM_PORT = 7000
JVM_HEAP_MIB = 180
STEADY_MIB = 350

VALKEY = Program(
    "valkey",
    "valkey-server --bind 127.0.0.1 --save --daemonize no",
    request=128,
    priority=1000,
    liveness_command="valkey-cli ping",
)
JVM = Program(
    "jvm",
    f"java -XX:+UseSerialGC -XX:-UsePerfData -Xms224m -Xmx224m -Xmn16m"
    f" -cp {LIB} Heap {JVM_HEAP_MIB} {JVM_PORT}",
    request=192,
    priority=100,
)
STEADY = Pod("steady", steady(STEADY_MIB))


def _python(name: str, mib: int, request: int | None, priority: int = 0) -> Program:
    return Program(name, f"python3 {LIB}/idle.py {mib}", request, priority=priority)


# These take one more MiB for each SIGUSR1.
ELASTIC = (
    # Over their requests.
    STEADY,
    Pod("index", steady(200), request=32, priority=100),
    _python("notebook-1", 24, request=None),
    _python("notebook-2", 20, request=16),
    Pod("cron", steady(18), priority=-10),
    Pod("exporter", steady(18), priority=1000),
    Pod("logger", steady(22), request=8, priority=100000),
    Pod("mailer", steady(20), request=12, limit=128),
    Pod("preview", steady(20), request=8, priority=-10),
    # Under them.
    _python("notebook-3", 16, request=128),
    _python("worker", 16, request=32, priority=100),
    Pod("api", steady(18), request=160, limit=256, priority=1000),
    Pod("dns", steady(18), limit=96, guaranteed=True, priority=100000),
    Pod("queue", steady(18), request=24, priority=100),
    Pod("staging", steady(18), request=64, priority=-10),
    Pod("web", steady(18), request=32, limit=128),
    Pod("webhook", steady(18), request=24),
)
RESIDENTS = (
    VALKEY,
    JVM,
    Program("postgres", f"{LIB}/postgres", limit=160, guaranteed=True, priority=1000),
    *ELASTIC,
)
# With more, starts time out on an emulated CPU.
STARTED_TOGETHER = 7
START_SECONDS = 900


def populate(node: Node) -> None:
    start_controllers(node)
    others = [pod for pod in RESIDENTS if pod is not VALKEY]
    for first in range(0, len(others), STARTED_TOGETHER):
        node.deploy(*others[first : first + STARTED_TOGETHER])
        node.wait_until_all_started(START_SECONDS)
    # It comes last, because its probe would time out while the others start.
    node.deploy(VALKEY)
    wait_for("Valkey's keys", lambda: node.machine.run("valkey-load once && echo ok"), START_SECONDS, pause=3)
    wait_for("the JVM to collect", lambda: collect_garbage(node), START_SECONDS, pause=2)
    for pod in RESIDENTS:
        node.cgroup(pod.name)
    available = int(node.trace.samples()[-1]["node"]["MemAvailable"] / KIB_PER_MIB)
    if available not in ROOM_MIB:
        raise LabError(f"the crowded node has {available} MiB available, which is not in {ROOM_MIB}")


def resume(node: Node) -> None:
    """Starts what a saved node does not hold."""
    start_controllers(node)
    node.machine.run("systemctl start valkey-load")


def collect_garbage(node: Node) -> str:
    """Returns once the JVM has run a full collection, or has died in it."""
    return node.machine.run(f"bash -c 'exec 3< /dev/tcp/127.0.0.1/{JVM_PORT} && (cat <&3; echo ended)'", 240)


def start_controllers(node: Node) -> None:
    # The lifecycle controller only turns the kubelet's pressure into a taint: the lab judges readiness.
    node.api.start_controllers("deployment,replicaset,nodelifecycle", "--node-monitor-grace-period=1h")
