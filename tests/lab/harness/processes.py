"""Commands, background processes and waiting, on the host."""

import contextlib
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


class LabError(Exception):
    """A step failed or timed out, so the check cannot go on."""


def say(message: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {message}", file=sys.stderr, flush=True)


def run_raw(*command: str | Path, stdin: bytes = b"", timeout: float = 120) -> bytes:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, input=stdin, capture_output=True, timeout=timeout)
    except (subprocess.TimeoutExpired, FileNotFoundError) as error:
        raise LabError(str(error)) from error
    if done.returncode:
        output = (done.stderr or done.stdout).decode(errors="replace").strip()[-2000:]
        # Without the options of ssh, which would bury the command.
        brief = shlex.join(word for word in words if not word.startswith("-o"))
        raise LabError(f"{brief} exited with {done.returncode}: {output}")
    return done.stdout


def run(*command: str | Path, timeout: float = 120) -> str:
    return run_raw(*command, timeout=timeout).decode().strip()


@contextlib.contextmanager
def background(log: Path, *command: str | Path) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a command until the block ends. The kernel ends it too if the lab itself is killed."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(what: str, probe: Callable[[], T | None], seconds: float, pause: float = 0.25) -> T:
    """The probe's first true answer. A probe that fails is tried again."""
    deadline = time.monotonic() + seconds
    while True:
        cause = ""
        try:
            if answer := probe():
                return answer
        except (LabError, OSError) as error:
            cause = f" ({error})"
        if time.monotonic() > deadline:
            raise LabError(f"waited {seconds:.0f} s in vain for {what}{cause}")
        time.sleep(pause)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
