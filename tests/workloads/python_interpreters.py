"""Runs the main interpreter, a newer one from that, and an older one from the newer, on a thread that made neither.
An argument ends it after so many seconds of CPU time."""

import importlib
import sys
import threading

NAME = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
interpreters = importlib.import_module(NAME)
older, newer = interpreters.create(), interpreters.create()

SECONDS = float(sys.argv[1]) if sys.argv[1:] else 1e9
INNER = f"""
import time
def inner():
    end = time.thread_time() + {SECONDS}
    while time.thread_time() < end:
        pass
inner()
"""
MIDDLE = f"""
import {NAME}
def middle():
    {NAME}.run_string({int(older)}, {INNER!r})
middle()
"""


def outer() -> None:
    interpreters.run_string(newer, MIDDLE)


print("ready", flush=True)
threading.Thread(target=outer).start()
