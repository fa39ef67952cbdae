"""Waits that are easy to misjudge. The argument names one of the functions below."""

import ctypes
import fcntl
import mmap
import multiprocessing
import os
import socket
import subprocess
import sys
import threading
import time
from typing import Any, Callable

FOR_EVER = 3600
first, second = threading.Lock(), threading.Lock()


def start(function: Callable[..., Any], *arguments: Any) -> None:
    threading.Thread(target=function, args=arguments).start()


def take(*locks: threading.Lock) -> None:
    with locks[0]:
        time.sleep(1)
        with locks[-1]:
            pass


def take_files(*names: str) -> None:
    for name in names:
        fcntl.flock(os.open(name, os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX)
        time.sleep(1)


def events() -> None:
    start(multiprocessing.Event().wait)
    start(multiprocessing.Semaphore(0).acquire)


def glib() -> None:
    """A condition that has been signalled twice waits on the value 2, as a mutex does."""

    def wait() -> None:
        library = ctypes.CDLL("libglib-2.0.so.0")
        mutex, condition = ctypes.create_string_buffer(32), ctypes.create_string_buffer(32)
        library.g_cond_signal(condition)
        library.g_cond_signal(condition)
        library.g_mutex_lock(mutex)
        library.g_cond_wait(condition, mutex)

    start(wait)
    start(wait)


def subscriber() -> None:
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind("events.sock")
        server.listen()
        client.connect("events.sock")
        client.recv(1)


def supervisor() -> None:
    for _ in range(4):
        start(subprocess.run, ["sleep", str(FOR_EVER)])


def acquired() -> None:
    first.acquire()
    start(take, first)


def ranges() -> None:
    file = os.open("ranges", os.O_CREAT | os.O_RDWR)
    fcntl.lockf(file, fcntl.LOCK_EX, 1, 0)
    if os.fork():
        time.sleep(1)
    fcntl.lockf(file, fcntl.LOCK_EX, 1, 10)


def sibling() -> None:
    def hold() -> None:
        take_files("sibling")
        time.sleep(FOR_EVER)

    start(hold)
    time.sleep(0.5)
    take_files("sibling")


def timed() -> None:
    first.acquire()
    while not first.acquire(timeout=0.05):
        pass


def pile() -> None:
    start(take, first, second)
    start(take, second, first)
    time.sleep(0.5)
    for _ in range(50):
        start(take, first)


def files() -> None:
    start(take_files, *("ab" if os.fork() else "ba"))


def shared() -> None:
    libc, memory, attributes = ctypes.CDLL(None), mmap.mmap(-1, 4096), ctypes.create_string_buffer(16)
    mutexes = [ctypes.byref(ctypes.c_char.from_buffer(memory, offset)) for offset in (0, 64)]
    libc.pthread_mutexattr_init(attributes)
    libc.pthread_mutexattr_setpshared(attributes, 1)
    for mutex in mutexes:
        libc.pthread_mutex_init(mutex, attributes)
    for mutex in mutexes if os.fork() else reversed(mutexes):
        libc.pthread_mutex_lock(mutex)
        time.sleep(1)


globals()[sys.argv[1]]()
time.sleep(FOR_EVER)
