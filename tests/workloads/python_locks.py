"""Two threads that deadlock by `with` or by `acquire`, beside threads that wait for work."""

import queue
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

ledger = threading.Lock()
stock = threading.Lock()
both = threading.Barrier(2)


def by_with(first: threading.Lock, second: threading.Lock) -> None:
    with first:
        both.wait()
        with second:  # line of with
            pass


def by_acquire(first: threading.Lock, second: threading.Lock) -> None:
    first.acquire()
    both.wait()
    second.acquire()  # line of acquire


def consume(jobs: "queue.SimpleQueue[int] | queue.Queue[int]") -> None:
    jobs.get()


def main() -> None:
    pool = ThreadPoolExecutor(4)
    list(pool.map(time.sleep, [0.01] * 4))
    for jobs in queue.SimpleQueue[int](), queue.SimpleQueue[int](), queue.Queue[int]():
        threading.Thread(target=consume, args=(jobs,)).start()
    threading.Thread(target=threading.Event().wait).start()
    if sys.argv[1] != "idle":
        transfer = by_with if sys.argv[1] == "with" else by_acquire
        threading.Thread(target=transfer, args=(ledger, stock)).start()
        threading.Thread(target=transfer, args=(stock, ledger)).start()
    print("ready", flush=True)
    time.sleep(3600)


main()
