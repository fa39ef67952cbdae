"""asyncio tasks that await each other in every usual way. The first argument names the work."""

import asyncio
import itertools
import sys
import time
from typing import AsyncIterator, Callable, Coroutine

Leaf = Callable[[], Coroutine[None, None, None]]


def spin(seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


async def park() -> None:
    await asyncio.sleep(1e6)


async def compute() -> None:
    await asyncio.sleep(0)
    spin(0.002)


async def child(leaf: Leaf) -> None:
    await leaf()


async def by_await(leaf: Leaf) -> None:
    await asyncio.create_task(child(leaf))


async def by_second_callback(leaf: Leaf) -> None:
    task = asyncio.create_task(child(leaf))
    task.add_done_callback(lambda _: None)
    await task


async def by_gather(leaf: Leaf) -> None:
    await asyncio.gather(child(leaf))


async def by_two_gathers(leaf: Leaf) -> None:
    await asyncio.gather(asyncio.gather(child(leaf)))


async def by_group(leaf: Leaf) -> None:
    async with asyncio.TaskGroup() as group:
        group.create_task(child(leaf))


async def by_wait(leaf: Leaf) -> None:
    await asyncio.wait([asyncio.create_task(child(leaf))])


async def by_wait_for(leaf: Leaf) -> None:
    await asyncio.wait_for(child(leaf), 1e7)


async def by_shield(leaf: Leaf) -> None:
    await asyncio.shield(child(leaf))


async def rows(leaf: Leaf) -> AsyncIterator[None]:
    await asyncio.create_task(child(leaf))
    yield None


async def by_generator(leaf: Leaf) -> None:
    async for _ in rows(leaf):
        pass


WAYS = [value for name, value in list(globals().items()) if name.startswith("by_")]


async def on_lock(lock: asyncio.Lock) -> None:
    await lock.acquire()


async def on_queue() -> None:
    await asyncio.Queue[None]().get()


async def on_socket() -> None:
    server = await asyncio.start_server(lambda reader, writer: kept.append(writer), "127.0.0.1", 0)
    reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
    await reader.read()


async def parked() -> None:
    lock = asyncio.Lock()
    await lock.acquire()
    await asyncio.gather(*(way(park) for way in WAYS), on_lock(lock), on_queue(), on_socket())


async def running() -> None:
    for way in itertools.cycle(WAYS):
        await asyncio.create_task(way(compute))


async def blink() -> None:
    await asyncio.sleep(0.02)


async def brief() -> None:
    while True:
        await asyncio.create_task(blink())


async def crowd() -> None:
    """So many tasks that last, and 20 at a time that do not."""
    await asyncio.gather(*(park() for _ in range(int(sys.argv[2]))), *(brief() for _ in range(20)))


async def leaking() -> None:
    for number in itertools.count():
        kept.append(asyncio.create_task(park()))
        await asyncio.sleep(0.01)


def resize_image() -> None:
    end = time.monotonic() + 0.4
    while time.monotonic() < end:
        pass


def call_blocking_client() -> None:
    time.sleep(0.4)


async def held() -> None:
    while True:
        await asyncio.sleep(0.1)
        began = time.time()
        globals()[sys.argv[2]]()
        print(began, time.time(), flush=True)


async def expiring() -> None:
    """A bounded number of tasks, which takes 12 s to reach."""
    while True:
        kept.append(asyncio.create_task(asyncio.sleep(12)))
        await asyncio.sleep(0.2)


async def consume(lock: asyncio.Lock, queue: asyncio.Queue[None]) -> None:
    async with lock:
        await queue.get()


async def contend(lock: asyncio.Lock) -> None:
    async with lock:
        await park()


async def locking() -> None:
    idle, busy, queue = asyncio.Lock(), asyncio.Lock(), asyncio.Queue[None]()
    await asyncio.gather(*(consume(idle, queue) for _ in range(9)), *(contend(busy) for _ in range(3)))


async def take_turn() -> None:
    loop = asyncio.get_running_loop()
    while True:
        future = loop.create_future()
        loop.call_soon(future.set_result, None)
        await future
        time.sleep(0.005)


async def ready() -> None:
    await asyncio.gather(*(take_turn() for _ in range(20)))


async def first_half() -> None:
    resize_image()


async def second_half() -> None:
    end = time.monotonic() + 0.4
    while time.monotonic() < end:
        pass


async def gathered() -> None:
    while True:
        await asyncio.gather(first_half(), second_half(), asyncio.sleep(0.2))


kept: list[object] = []
print("ready", flush=True)
asyncio.run(globals()[sys.argv[1]]())
