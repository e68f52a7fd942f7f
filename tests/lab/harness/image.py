"""Builds the guest: a Debian tree, a disk, then the saved RAM of a machine that has booted from it."""

import hashlib
import json
import shutil
import tempfile
from contextlib import ExitStack
from itertools import product
from pathlib import Path

from . import host, machine
from .cache import cached
from .paths import LAB
from .processes import run

SUITE = "trixie"
PACKAGES = (
    "systemd,systemd-sysv,udev,dbus,kmod,procps,iproute2,openssh-server,initramfs-tools,zstd,"
    "linux-image-cloud-amd64,containerd,runc,crun,runsc,earlyoom,systemd-oomd,"
    "valkey-server,postgresql-17,openjdk-21-jre-headless,python3"
)
# The tree has two kernels. The older is Debian 12's full one, since cloud kernels have no zswap.
KERNEL, OLD_KERNEL = "6.12", "6.1"
OLD_SUITE = "bookworm"
BOOT_FILES = ("vmlinuz", "initrd.img")
RIVALS = ["earlyoom.service", "systemd-oomd.service", "systemd-oomd.socket"]
# Pods run these.
SERVERS = ["postgresql.service", "valkey-server.service"]
NOISE = [
    "apt-daily.timer",
    "apt-daily-upgrade.timer",
    "dpkg-db-backup.timer",
    "fstrim.timer",
    "serial-getty@ttyS0.service",
]
GUEST = LAB / "guest"


def build(ram_mib: int = 2048, kernel: str = KERNEL) -> Path:
    base = disk()
    # Saved RAM fits only the QEMU and the devices that it came from.
    inputs: list[str | Path] = [identity(base), run(machine.QEMU, "--version"), Path(machine.__file__)]
    return cached(f"booted-{kernel}-{ram_mib}", inputs, lambda image: _boot(base, ram_mib, kernel, image))


def identity(folder: Path) -> str:
    """Tells two builds from the same inputs apart: what is derived from one does not fit the other."""
    return f"{folder} {max(path.lstat().st_mtime for path in folder.glob('*.img'))}"


def disk() -> Path:
    tree = cached("debian", [SUITE, PACKAGES, OLD_SUITE], _bootstrap) / "tree"
    files = sorted(path for path in GUEST.rglob("*") if path.is_file() and path.suffix != ".pyc")
    inputs: list[str | Path] = [
        str(tree),
        *(str(path.relative_to(GUEST)) for path in files),
        *files,
        host.tools() / "kubelet",
        Path(__file__),
    ]
    return cached("disk", inputs, lambda folder: _assemble(tree, folder))


def derive(image: Path, folder: Path) -> None:
    """Makes `folder` an image like this one, which a guest can change and be saved to."""
    for name in (*BOOT_FILES, machine.RAM_FILE, "ram.img", "cluster"):
        if (image / name).exists():
            (folder / name).symlink_to(image / name)
    _overlay(image / "root.qcow2", "qcow2", folder)


def _overlay(backing: Path, disk_format: str, folder: Path) -> None:
    (folder / "ssh-key").symlink_to(backing.parent / "ssh-key")
    run("qemu-img", "create", "-f", "qcow2", "-b", backing, "-F", disk_format, folder / "root.qcow2")


def _bootstrap(folder: Path) -> None:
    options = ["--variant=minbase", f"--include={PACKAGES}"]
    # In a mount namespace of its own, an interrupted run leaves no /proc mounted in the cache.
    command = ["unshare", "--mount", "debootstrap", *options, SUITE]
    tree, mirror = folder / "tree", host.debian_mirror()
    run(*command, tree, mirror, timeout=3600)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        download = ["debootstrap", "--download-only", "--variant=minbase", "--include=linux-image-amd64"]
        run(*download, OLD_SUITE, scratch, mirror, timeout=3600)
        [package] = Path(scratch).glob(f"var/cache/apt/archives/linux-image-{OLD_KERNEL}.*.deb")
        package.rename(tree / "kernel.deb")
    _run_in(tree, "dpkg", "--install", "/kernel.deb")
    (tree / "kernel.deb").unlink()


def _run_in(root: Path, *command: str) -> None:
    script = 'mount -t proc proc "$0/proc" && chroot "$0" "$@"'
    run("unshare", "--mount", "--ipc", "env", "LC_ALL=C", "sh", "-c", script, root, *command, timeout=900)


def _assemble(tree: Path, image: Path) -> None:
    with tempfile.TemporaryDirectory(dir=image) as scratch:
        root = Path(scratch) / "root"
        run("cp", "--archive", tree, root, timeout=600)
        run("cp", "--recursive", "--remove-destination", f"{GUEST}/files/.", root)
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", image / "ssh-key")
        (root / "root/.ssh").mkdir(exist_ok=True)
        shutil.copy(image / "ssh-key.pub", root / "root/.ssh/authorized_keys")
        shutil.copy(host.tools() / "kubelet", root / "usr/local/bin")
        for program in ("sampler", "hog", "valkey-load"):
            _compile(program, root / "usr/local/bin")
        _run_in(root, "/usr/local/lib/lab/prepare")
        _pack_hog(Path(scratch), root / "root/images.tar")
        run("systemctl", "--root", root, "enable", "systemd-networkd")
        run("systemctl", "--root", root, "disable", *RIVALS, *SERVERS)
        run("systemctl", "--root", root, "mask", *NOISE)
        for name, kernel in product(BOOT_FILES, (KERNEL, OLD_KERNEL)):
            [file] = root.glob(f"boot/{name}-{kernel}.*")
            shutil.copy(file, image / f"{name}-{kernel}")
        run("mkfs.ext4", "-q", "-E", "lazy_itable_init=0", "-d", root, image / "root.img", "6G", timeout=600)


def _boot(base: Path, ram_mib: int, kernel: str, image: Path) -> None:
    for name in BOOT_FILES:
        (image / name).symlink_to(base / f"{name}-{kernel}")
    _overlay(base / "root.img", "raw", image)
    (image / machine.RAM_FILE).write_text(str(ram_mib))
    with ExitStack() as stack:
        guest = machine.Machine(stack, image, logs=image, to_be_saved=True)
        guest.run("systemctl is-system-running --wait; ctr -n k8s.io images import /root/images.tar")
        # Reading the kubelet now puts it in the saved page cache.
        guest.run("kubelet --version && sync")
        guest.save()


def _compile(name: str, folder: Path) -> None:
    run("gcc", "-O2", "-static", "-Wall", "-Wextra", "-Werror", "-o", folder / name, GUEST / f"{name}.c")


def _pack_hog(scratch: Path, archive: Path) -> None:
    """Writes a container image that holds only `hog`, under the workload's and the sandbox's names."""
    _compile("hog", scratch)
    run("tar", "--create", "--file", scratch / "layer.tar", "--directory", scratch, "hog")
    layer = hashlib.sha256((scratch / "layer.tar").read_bytes()).hexdigest()
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Entrypoint": ["/hog"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{layer}"]},
    }
    tags = ["localhost/hog:1", "localhost/pause:1"]
    manifest = [{"Config": "config.json", "RepoTags": tags, "Layers": ["layer.tar"]}]
    (scratch / "config.json").write_text(json.dumps(config))
    (scratch / "manifest.json").write_text(json.dumps(manifest))
    members = ["manifest.json", "config.json", "layer.tar"]
    run("tar", "--create", "--file", archive, "--directory", scratch, *members)
