"""What guards the node in a run."""

from dataclasses import dataclass

# A hard threshold of 0% turns that signal off.
OFF = "0%"


@dataclass(frozen=True)
class Mechanism:
    name: str
    # As harness.removals calls it.
    hand: str
    kubelet_threshold: str
    command: str = "true"

    @property
    def is_swapwarden(self) -> bool:
        return self.hand == "agent"


# By default it also waits for free swap to fall to 10%, but pods cannot reach most of the swap.
EARLYOOM = (
    "echo 'EARLYOOM_ARGS=\"-m 10 -s 100,100\"' > /etc/default/earlyoom"
    " && systemctl start earlyoom && systemctl is-active earlyoom"
)
# The defaults are 90% of swap, which pods cannot reach, and 60% of stall for 20 s, which the kernel's
# OOM killer does not wait for.
OOMD_LIMITS = "SwapUsedLimit=40% DefaultMemoryPressureLimit=5% DefaultMemoryPressureDurationSec=2s"
# The slices are those of the usage recommendations in systemd-oomd.service(8).
OOMD = (
    "mkdir -p /etc/systemd/oomd.conf.d"
    f" && printf '%s\\n' '[OOM]' {OOMD_LIMITS} > /etc/systemd/oomd.conf.d/99-lab.conf"
    " && systemctl start systemd-oomd"
    " && systemctl set-property --runtime -- -.slice ManagedOOMSwap=kill"
    " && systemctl set-property --runtime kubepods.slice ManagedOOMMemoryPressure=kill"
    " && systemctl set-property --runtime system.slice ManagedOOMMemoryPressure=kill"
    " && oomctl | grep --quiet 'Path: /kubepods.slice'"
)

SWAPWARDEN = Mechanism("swapwarden", "agent", "100Mi")
DEFAULT_KUBELET = Mechanism("kubelet-100Mi", "kubelet", "100Mi")
NONE = Mechanism("none", "nobody", OFF)
ALL = {
    mechanism.name: mechanism
    for mechanism in (
        SWAPWARDEN,
        NONE,
        DEFAULT_KUBELET,
        Mechanism("kubelet-300Mi", "kubelet", "300Mi"),
        Mechanism("earlyoom", "earlyoom", OFF, EARLYOOM),
        Mechanism("systemd-oomd", "systemd-oomd", OFF, OOMD),
    )
}
