"""Runs the main interpreter, a newer one from that, and an older one from the newer, on a thread that made neither."""

import importlib
import sys
import threading

NAME = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
interpreters = importlib.import_module(NAME)
older, newer = interpreters.create(), interpreters.create()

INNER = """
def inner():
    while True:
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
