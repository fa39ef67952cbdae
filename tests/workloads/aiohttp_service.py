"""An aiohttp service that times its own waits, and its clients.

aiohttp_service.py asyncio|uvloop    prints its port; /clock gives the seconds by function
aiohttp_service.py PORT              keeps it busy
"""

import asyncio
import collections
import contextlib
import importlib
import socket
import sys
import time
from typing import Any, Iterator

aiohttp: Any = importlib.import_module("aiohttp")
web: Any = importlib.import_module("aiohttp.web")
seconds: dict[str, float] = collections.defaultdict(float)
waiting: dict[object, tuple[str, float]] = {}
ledger = asyncio.Lock()


@contextlib.contextmanager
def timed(name: str) -> Iterator[None]:
    key = object()
    waiting[key] = name, time.monotonic()
    yield
    seconds[name] += time.monotonic() - waiting.pop(key)[1]


async def query_database() -> None:
    with timed("query_database"):
        await asyncio.sleep(0.3)


async def update_ledger() -> None:
    with timed("update_ledger"):
        async with ledger:
            await asyncio.sleep(0.03)


async def ask_shard() -> None:
    with timed("ask_shard"):
        await asyncio.sleep(0.2)


async def checkout(_: Any) -> Any:
    await query_database()
    await update_ledger()
    return web.Response()


async def search(_: Any) -> Any:
    await asyncio.gather(ask_shard(), ask_shard(), ask_shard())
    return web.Response()


async def clock(_: Any) -> Any:
    totals = collections.defaultdict(float, seconds)
    for name, began in waiting.values():
        totals[name] += time.monotonic() - began
    return web.json_response(totals)


async def ask(port: str) -> None:
    async def client(path: str) -> None:
        async with aiohttp.ClientSession() as session:
            while True:
                async with session.get(f"http://127.0.0.1:{port}{path}") as response:
                    await response.read()

    await asyncio.gather(*map(client, ["/checkout"] * 30 + ["/search"] * 4))


def serve(loop: str) -> None:
    if loop == "uvloop":
        importlib.import_module("uvloop").install()
    application = web.Application()
    application.add_routes([web.get("/checkout", checkout), web.get("/search", search), web.get("/clock", clock)])
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    web.run_app(application, sock=listener, print=None)


if sys.argv[1].isdigit():
    asyncio.run(ask(sys.argv[1]))
else:
    serve(sys.argv[1])
