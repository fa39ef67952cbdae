"""A shop for gunicorn, with a route for each fault. RELEASE=2 makes price_cart() slow."""

import fcntl
import json
import os
import queue
import subprocess
import time
import urllib.request
from typing import Any, Callable

opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
sessions: list[bytes] = []
connections: "queue.Queue[int]" = queue.Queue()
connections.put(1)


def list_items() -> bytes:
    items = [{"name": f"item {number}", "price": number * 7919 % 101} for number in range(300)]
    return json.dumps(sorted(items, key=lambda item: str(item["price"]))).encode()


def price_cart() -> int:
    total = 0
    for number in range(60_000 if os.environ.get("RELEASE") == "2" else 1000):
        total += number % 7
    return total


def call_backend(url: str) -> None:
    began_ns = time.monotonic_ns()
    with opener.open(url, timeout=30) as answer:
        answer.read()
    with open(f"waited-{url.split('/')[2]}", "a") as log:
        print(time.monotonic_ns() - began_ns, file=log)


def call_backends() -> None:
    for url in os.environ["PEER"].split():
        call_backend(url)


def render_report() -> int:
    total = 0
    for number in range(400_000):
        total += number * number
    return total


def stamp_invoice() -> None:
    subprocess.run(["date"], stdout=subprocess.DEVNULL)


def remember_session() -> None:
    sessions.append(os.urandom(40_000))


def borrow_connection() -> int:
    return connections.get()


def query_through_pool() -> None:
    connection = borrow_connection()
    opener.open(os.environ["PEER"] + "/5").read()
    connections.put(connection)


def load_each_item() -> None:
    for _ in range(200):
        opener.open(os.environ["PEER"] + "/1").read()


def save_session() -> None:
    with open("sessions.lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        time.sleep(0.02)


FAULTS: dict[str, Callable[[], object]] = {
    "/backends": call_backends,
    "/report": render_report,
    "/invoice": stamp_invoice,
    "/login": remember_session,
    "/pooled": query_through_pool,
    "/items": load_each_item,
    "/session": save_session,
}


def application(environment: dict[str, Any], start_response: Callable[..., Any]) -> list[bytes]:
    FAULTS.get(environment["PATH_INFO"], price_cart)()
    body = list_items()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
