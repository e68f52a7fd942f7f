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


# As the usage recommendations in systemd-oomd.service(8) have it.
OOMD = (
    "systemctl start systemd-oomd"
    " && systemctl set-property --runtime -- -.slice ManagedOOMSwap=kill"
    " && systemctl set-property --runtime kubepods.slice ManagedOOMMemoryPressure=kill"
    " && systemctl set-property --runtime system.slice ManagedOOMMemoryPressure=kill"
    " && oomctl | grep --quiet 'Path: /kubepods.slice'"
)

SWAPWARDEN = Mechanism("swapwarden", "agent", "100Mi")
DEFAULT_KUBELET = Mechanism("kubelet-100Mi", "kubelet", "100Mi")
ALL = {
    mechanism.name: mechanism
    for mechanism in (
        SWAPWARDEN,
        DEFAULT_KUBELET,
        Mechanism("kubelet-300Mi", "kubelet", "300Mi"),
        Mechanism("earlyoom", "earlyoom", OFF, "systemctl start earlyoom && systemctl is-active earlyoom"),
        Mechanism("systemd-oomd", "systemd-oomd", OFF, OOMD),
    )
}
