"""Users of sandboxes. Each argument is PORT:FROM:UNTIL, in seconds from now. Each user asks at least once.

A user queries, waits for the answer and thinks for a second. Each query prints its port, its start and its
seconds, which are `inf` if it got no good answer.
"""

import asyncio
import math
import random
import sys
import time

THINKING_SECONDS = (0.5, 1.5)
PATIENCE_SECONDS = 120


async def query(port: int) -> bool:
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            answer = await reader.read()
            writer.close()
    except OSError:
        return False
    return answer == b"ok\n"


async def user(port: int, begins: float, ends: float) -> None:
    dice = random.Random(port)
    await asyncio.sleep(begins)
    while True:
        asked = time.monotonic()
        seconds = time.monotonic() - asked if await query(port) else math.inf
        print(port, asked - STARTED, seconds)
        pause = dice.uniform(*THINKING_SECONDS)
        if time.monotonic() + pause - STARTED > ends:
            return
        await asyncio.sleep(pause)


async def main() -> None:
    plans = (word.split(":") for word in sys.argv[1:])
    await asyncio.gather(*(user(int(port), float(begins), float(ends)) for port, begins, ends in plans))


STARTED = time.monotonic()
asyncio.run(main())
