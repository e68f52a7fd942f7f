"""Queries the sandbox on each of these ports in turn, and prints each good answer's port and seconds."""

import socket
import sys
import time
from contextlib import suppress

for port in sys.argv[1:]:
    began = time.monotonic()
    with suppress(OSError), socket.create_connection(("127.0.0.1", int(port)), timeout=10) as sandbox:
        if sandbox.recv(16) == b"ok\n":
            print(port, time.monotonic() - began)
