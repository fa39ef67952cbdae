"""Python programs whose profiles are known: `python_shapes.py SHAPE`. It runs on 3.8 and later."""

import asyncio
import os
import sys
import threading
import time
import zlib
from types import CodeType, FunctionType
from typing import Iterator


def spin(rounds: int) -> int:
    total = 0
    for number in range(rounds):
        total += number * number  # the hot line
    return total


# Large integers cost more, so a longer spin would take more than its share.
class Shop:
    def sixty(self) -> None:
        for _ in range(6):
            spin(10_000)

    @staticmethod
    def thirty() -> None:
        for _ in range(3):
            spin(10_000)


def zehn_größe_十() -> None:
    spin(10_000)


def split() -> None:
    while True:
        Shop().sixty()
        Shop.thirty()
        zehn_größe_十()


def descend(depth: int) -> int:
    return descend(depth - 1) if depth else spin(1_000_000)


def deep() -> None:
    while True:
        descend(500)


def bottomless() -> None:
    sys.setrecursionlimit(10_000)
    while True:
        descend(5000)


def callback() -> None:
    def key(number: int) -> int:
        return spin(20_000) + number

    while True:
        sorted(range(10), key=key)


def extension() -> None:
    data = os.urandom(1 << 18)
    while True:
        zlib.compress(data)


def numbers() -> Iterator[int]:
    while True:
        yield spin(20_000)


def generator() -> None:
    for _ in numbers():
        pass


async def inner_task() -> None:
    spin(50_000)
    await asyncio.sleep(0)


async def outer_task() -> None:
    while True:
        await inner_task()


def coroutine() -> None:
    asyncio.run(outer_task())


def sleeper() -> None:
    time.sleep(3600)


def sink(depth: int) -> None:
    return sink(depth - 1) if depth else sleeper()


def sunken() -> None:
    sys.setrecursionlimit(10_000)
    sink(5000)


def mixed() -> None:
    """Every way of calling, each in a thread of its own, and one in a forked worker."""
    if os.fork() == 0:
        deep()
    for shape in (callback, extension, generator, coroutine, sleeper):
        threading.Thread(target=shape).start()


def even(code: CodeType) -> None:
    exec(code)


def odd(code: CodeType) -> None:
    exec(code)


def churn() -> None:
    """Runs and frees modules, which take each other's addresses. `even` runs only even numbers."""
    files = [f"/made/{number}.py" for number in range(10_000)]
    for number, file in enumerate(files):
        (odd if number % 2 else even)(compile("spin(3_000_000)", file, "exec"))


def library() -> None:
    """A job that spends its time in the standard library's own Python."""
    import difflib
    import io
    import tokenize

    with open(difflib.__file__, encoding="utf-8") as file:
        source = file.read()
    lines = source.splitlines()[:900]
    while True:
        list(tokenize.generate_tokens(io.StringIO(source).readline))
        list(difflib.ndiff(lines, [line.replace("a", "e") if number % 9 < 2 else line for number, line in enumerate(lines)]))


def spin_until(cpu_seconds: float) -> None:
    while time.process_time() < cpu_seconds:
        spin(2000)


def farewell(cpu_seconds: float) -> None:
    spin_until(cpu_seconds)


def brief() -> None:
    """Takes 0.3 s with its imports, and ends with 50 ms in a function that has not run before."""
    spin_until(0.25)
    farewell(time.process_time() + 0.05)


def threaded() -> None:
    threading.Thread(target=split).start()


def crowded() -> None:
    """The main thread works beside that many idle ones, which come before it in the list."""
    threading.stack_size(1 << 16)
    for _ in range(int(sys.argv[2])):
        threading.Thread(target=sleeper, daemon=True).start()
    print("crowded", flush=True)
    split()


def future() -> None:
    """Changes the version that the interpreter declares."""
    import ctypes

    with open("/proc/self/mem", "r+b", buffering=0) as memory:
        memory.seek(ctypes.addressof(ctypes.c_ulong.in_dll(ctypes.pythonapi, "Py_Version")) + 2)
        memory.write(bytes([20]))
    print("3.20", flush=True)
    split()


def bulky() -> None:
    """Runs 60 functions whose line tables take 15 MB together."""
    codes = [spin.__code__.replace(co_filename=f"/bulky/{number}.py", co_linetable=bytes(250_000)) for number in range(60)]
    for code in codes:
        FunctionType(code, globals())(100_000)
    print("done", flush=True)
    sleeper()


print("ready", flush=True)
globals()[sys.argv[1]]()
