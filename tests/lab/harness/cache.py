"""Folders that are built once for each set of inputs."""

import fcntl
import hashlib
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from .paths import CACHE
from .processes import say

# More than one, so that going back and forth between branches rebuilds nothing.
VERSIONS_KEPT = 3
DIGITS = 12


def cached(
    name: str, inputs: Iterable[str | Path], build: Callable[[Path], None], kept: int = VERSIONS_KEPT
) -> Path:
    """The folder that `build` filled for these inputs: texts, and the contents of files."""
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(hashlib.sha256(item.read_bytes() if isinstance(item, Path) else item.encode()).digest())
    folder = CACHE / f"{name}-{digest.hexdigest()[:DIGITS]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            say(f"building {folder}")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
        (folder / "complete").touch()
        versions = CACHE.glob(f"{name}-{'?' * DIGITS}/complete")
        by_last_use = sorted(versions, key=lambda stamp: stamp.stat().st_mtime)
        for stamp in by_last_use[:-kept]:
            stamp.unlink()
            shutil.rmtree(stamp.parent)
    return folder
