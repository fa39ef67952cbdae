"""Spins in code that CPython's JIT has compiled, and fails if there is none."""

import importlib


def leaf(count: int) -> int:
    total = 0
    for i in range(count):
        total += i * i % 7
    return total


def middle() -> None:
    while True:
        leaf(1000)


def is_compiled(offset: int) -> bool:
    try:
        return bool(importlib.import_module("_opcode").get_executor(leaf.__code__, offset).get_jit_code())
    except ValueError:
        return False


leaf(100_000)
assert any(map(is_compiled, range(0, len(leaf.__code__.co_code), 2)))
print("ready", flush=True)
middle()
