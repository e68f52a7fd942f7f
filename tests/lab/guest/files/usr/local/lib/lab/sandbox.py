"""An idle sandbox: it holds a table of so many MiB, and answers a query for each connection to its port.

A query reads a tenth of the table, from a random place, and checks each record against its checksum.
"""

import random
import signal
import socket
import sys
import zlib

RECORD_BYTES = 16_000

signal.signal(signal.SIGTERM, lambda *_: sys.exit())
count, port = (int(sys.argv[1]) << 20) // RECORD_BYTES, int(sys.argv[2])
rows = "".join(
    f"{number},{random.random():.6f},{random.getrandbits(64):x}\n" for number in range(4000)
).encode()
table = [rows[start : start + RECORD_BYTES] for start in random.choices(range(100_000), k=count)]
checksums = [zlib.adler32(record) for record in table]
with socket.create_server(("127.0.0.1", port)) as server:
    while True:
        with server.accept()[0] as client:
            first = random.randrange(count - count // 10)
            intact = all(zlib.adler32(table[n]) == checksums[n] for n in range(first, first + count // 10))
            client.sendall(b"ok\n" if intact else b"damaged\n")
