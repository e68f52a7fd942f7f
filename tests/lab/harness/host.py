"""Installs what the lab needs on the host."""

import functools
import os
import platform
import shutil
from pathlib import Path

from .paths import REPOSITORY
from .processes import LabError, run, say

PACKAGES = [
    "debian-archive-keyring",
    "debootstrap",
    "e2fsprogs",
    "gcc",
    "gnuplot-nox",
    "libc6-dev",
    "openssh-client",
    "openssl",
    "qemu-system-x86",
    "qemu-utils",
    "socat",
]


def prepare() -> None:
    if os.geteuid() != 0 or platform.machine() != "x86_64" or not shutil.which("apt-get"):
        raise LabError("the lab needs root on x86-64 Debian")
    _install_missing()
    # On Debian 12, installing qemu-system-x86 removes a backported qemu-utils.
    _install_missing()


def _install_missing() -> None:
    known = run("dpkg-query", "--show", "--showformat", "${Package} ${db:Status-Status}\n").splitlines()
    if missing := [package for package in PACKAGES if f"{package} installed" not in known]:
        say(f"installing {', '.join(missing)}")
        apt_get("update")
        apt_get("install", "--yes", "--no-install-recommends", *missing)


def apt_get(*arguments: str) -> str:
    return run("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", *arguments, timeout=1800)


def debian_mirror() -> str:
    apt_get("update")
    mirrors = apt_get("indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        raise LabError("apt has no Debian mirror among its sources")
    return mirrors[0]


@functools.cache
def tools() -> Path:
    """The folder with kubelet, kube-apiserver, kubectl and etcd."""
    return Path(run(REPOSITORY / "tests/tools.sh", timeout=1800))
