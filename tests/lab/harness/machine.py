"""The QEMU guest: its devices, its monitor and a shell on it."""

import json
import shlex
import socket
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from .processes import LabError, background, free_port, run, run_raw, wait_for

QEMU = "qemu-system-x86_64"
# Where the guest finds the API server, which is all that it can reach.
API_ADDRESS = "10.0.2.100"
# What the guest writes to /dev/virtio-ports/NAME lands in the log NAME.jsonl, with no daemon between.
STREAMS = ("trace", "agent", "valkey")
# The image's file that says how much RAM its guest has.
RAM_FILE = "ram-mib"
# Without the TSC, each look at the clock traps into an emulated device, and Go programs look all the time.
CHEAP_TO_EMULATE = "mitigations=off tsc=reliable init_on_alloc=0"
# A cloud volume's baseline.
CLOUD_BYTES_PER_SECOND, CLOUD_IOPS = 125_000_000, 3000
SWAP_DRIVES = ("virtio1", "virtio2")


class Machine:
    """A running guest, until `stack` closes. It wakes from the image's saved RAM, if there is any."""

    def __init__(
        self,
        stack: ExitStack,
        image: Path,
        logs: Path,
        *,
        to_be_saved: bool = False,
        api_port: int | None = None,
        open_ports: Sequence[int] = (),
    ) -> None:
        self._image = image
        self._scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="swapwarden-lab-")))
        self._ssh_port = free_port()
        swap = self._scratch / "swap.img"
        run("truncate", "--size", "2G", swap)
        run("mkswap", swap)
        spare = self._scratch / "spare.img"
        run("truncate", "--size", "16G", spare)
        first_boot = not (image / "ram.img").exists()

        network = f"user,id=net,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{self._ssh_port}-:22"
        network += "".join(f",hostfwd=tcp:127.0.0.1:{port}-:{port}" for port in open_ports)
        if api_port:
            network += f",guestfwd=tcp:{API_ADDRESS}:6443-cmd:socat - TCP:127.0.0.1:{api_port}"
        overlay = "off" if to_be_saved else "on"
        options = [
            ("-accel", "tcg,thread=multi"),
            ("-cpu", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt"),
            ("-smp", "2"),
            ("-m", (image / RAM_FILE).read_text()),
            ("-display", "none"),
            ("-kernel", f"{image}/vmlinuz"),
            ("-initrd", f"{image}/initrd.img"),
            ("-append", f"root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 {CHEAP_TO_EMULATE}"),
            ("-drive", f"file={image}/root.qcow2,format=qcow2,if=virtio,cache=unsafe,snapshot={overlay}"),
            ("-drive", f"file={swap},format=raw,if=virtio,cache=unsafe"),
            ("-drive", f"file={spare},format=raw,if=virtio,cache=unsafe"),
            ("-netdev", network),
            ("-device", "virtio-net-pci,netdev=net,romfile="),
            ("-device", "virtio-balloon"),
            ("-device", "virtio-rng-pci"),
            ("-device", "virtio-serial"),
            ("-serial", f"file:{logs}/console.log"),
            ("-qmp", f"unix:{self._scratch}/monitor,server=on,wait=off"),
        ]
        for name in STREAMS:
            options.append(("-chardev", f"file,id={name},path={logs}/{name}.jsonl"))
            options.append(("-device", f"virtserialport,chardev={name},name={name}"))
        if not first_boot:
            options.append(("-incoming", f"exec:cat {shlex.quote(f'{image}/ram.img')}"))
        words = [word for option in options for word in option]
        stack.enter_context(background(logs / "qemu.log", QEMU, "-nodefaults", *words))

        wait_for("QEMU to run the guest (see qemu.log)", self._resume, 60)
        wait_for("the guest's SSH server (see console.log)", lambda: run(*self._ssh(), "echo up"), 300)
        # One connection for every later command: a handshake takes a second on an emulated CPU.
        self._connection = stack.enter_context(ExitStack())
        self._connection.enter_context(background(logs / "ssh.log", *self._ssh("-M", "-N")))
        wait_for("the SSH connection", (self._scratch / "ssh").exists, 60)
        if not first_boot:
            # It wakes at the time when it was saved. The first command is slow, so it only warms up.
            self.run("date")
            self.run(f"date --set @{time.time()}")

    def run(self, script: str, timeout: float = 120) -> str:
        """Runs a shell command as root, and returns its output."""
        return run(*self._ssh(), script, timeout=timeout)

    def read(self, path: str) -> bytes:
        return run_raw(*self._ssh(), f"cat {shlex.quote(path)}")

    def write(self, path: str, content: bytes | str, mode: int = 0o644) -> None:
        """Replaces a file in one step, so that nothing reads half of it."""
        final, partial = shlex.quote(path), shlex.quote(f"{path}.partial")
        script = f"install -D --mode {mode:o} /dev/stdin {partial} && mv {partial} {final}"
        run_raw(*self._ssh(), script, stdin=content.encode() if isinstance(content, str) else content)

    def forward(self, guest_port: int, *, address: str = "127.0.0.1", host_port: int | None = None) -> int:
        """A port on the host's loopback that leads to this one, at this address in the guest."""
        port = host_port or free_port()
        run(*self._ssh("-O", "forward", "-L", f"127.0.0.1:{port}:{address}:{guest_port}"))
        return port

    def monitor(self, command: str) -> str:
        """Runs a command of QEMU's monitor, such as `balloon 1024`."""
        requests = [
            {"execute": "qmp_capabilities"},
            {"execute": "human-monitor-command", "arguments": {"command-line": command}},
        ]
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(60)
            connection.connect(str(self._scratch / "monitor"))
            with connection.makefile() as lines:
                replies = (reply for reply in map(json.loads, lines) if reply.keys() & {"return", "error"})
                for request in requests:
                    connection.sendall(json.dumps(request).encode())
                    reply = next(replies, {"error": "QEMU has gone"})
                    if "error" in reply:
                        raise LabError(f"{command}: {reply['error']}")
        return str(reply["return"])

    def throttle_swap(self, is_slow: bool) -> None:
        rate, iops = (CLOUD_BYTES_PER_SECOND, CLOUD_IOPS) if is_slow else (0, 0)
        for drive in SWAP_DRIVES:
            if refusal := self.monitor(f"block_set_io_throttle {drive} {rate} 0 0 {iops} 0 0"):
                raise LabError(f"QEMU cannot throttle {drive}: {refusal}")

    def save(self) -> None:
        """Stops the guest and saves its RAM in the image."""
        self._connection.close()
        # Lets the guest end the session, which could not survive a restore.
        time.sleep(2)
        self.monitor("stop")
        self.monitor("migrate_set_parameter max-bandwidth 10G")
        ram = self._image / "ram.img"
        # It can be a link to the image that this one was derived from.
        ram.unlink(missing_ok=True)
        self.monitor(f'migrate -d "exec:cat > {shlex.quote(str(ram))}"')
        wait_for("the RAM to be saved", lambda: "status: completed" in self.monitor("info migrate"), 120)

    def _resume(self) -> bool:
        self.monitor("cont")
        return "running" in self.monitor("info status")

    def _ssh(self, *options: str) -> list[str]:
        settings = [
            "BatchMode=yes",
            "ConnectTimeout=20",
            f"ControlPath={self._scratch}/ssh",
            f"IdentityFile={self._image}/ssh-key",
            "LogLevel=error",
            f"Port={self._ssh_port}",
            "StrictHostKeyChecking=no",
            "UserKnownHostsFile=/dev/null",
        ]
        return ["ssh", "-F", "none", *(f"-o{setting}" for setting in settings), *options, "root@127.0.0.1"]
