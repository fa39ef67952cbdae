"""A WSGI application for gunicorn. As a script, one of its backends, or a client.

python_shop.py backend SECONDS   prints its port, and takes that long for each answer
python_shop.py client URL        asks on six threads, for ever
"""

import os
import sys
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Callable

opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def call_backend(port: str) -> None:
    began_ns = time.monotonic_ns()
    with opener.open(f"http://127.0.0.1:{port}/", timeout=30) as answer:
        answer.read()
    with open(f"waited-{port}", "a") as log:
        print(time.monotonic_ns() - began_ns, file=log)


def render_report() -> int:
    total = 0
    for number in range(400_000):
        total += number * number
    return total


def application(environment: dict[str, Any], start_response: Callable[..., Any]) -> list[bytes]:
    if environment["PATH_INFO"] == "/report":
        render_report()
    else:
        for port in os.environ["BACKENDS"].split():
            call_backend(port)
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]


class Backend(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        time.sleep(float(sys.argv[2]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


def ask_for_ever() -> None:
    while True:
        opener.open(sys.argv[2]).read()


if __name__ == "__main__" and sys.argv[1] == "backend":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Backend)
    print(server.server_port, flush=True)
    server.serve_forever()
elif __name__ == "__main__":
    for _ in range(6):
        threading.Thread(target=ask_for_ever).start()
