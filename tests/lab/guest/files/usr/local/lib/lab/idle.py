"""An idle Python process that holds so many MiB. Like hog, it takes one more for each SIGUSR1."""

import signal
import sys

held: list[bytearray] = []


def take(mib: int) -> None:
    held.extend(bytearray(b"x" * 4000) for _ in range(mib * 256))


signal.signal(signal.SIGTERM, lambda *_: sys.exit())
signal.signal(signal.SIGUSR1, lambda *_: take(1))
take(int(sys.argv[1]))
while True:
    signal.pause()
