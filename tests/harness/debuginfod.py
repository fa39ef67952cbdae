"""Servers of debug files: the real debuginfod, and a small one that can misbehave or speak TLS."""

import os
import re
import shutil
import socket
import ssl
import threading
import urllib.request
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Optional

import pytest

from harness.sandbox import Sandbox
from harness.waiting import wait_for


def start_debuginfod(sandbox: Sandbox, directory: Path, files: int) -> str:
    """Needs the `only_loopback` fixture."""
    if not shutil.which("debuginfod"):
        pytest.skip("needs debuginfod")
    url = "http://127.0.0.1:8002"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    # Without our environment, which may name other servers for it to ask.
    sandbox.spawn_outside("debuginfod", "-F", "-d", ":memory:", "-c", 1, directory, env={"PATH": os.environ["PATH"]})

    def scanned() -> bool:
        with suppress(OSError), opener.open(f"{url}/metrics") as answer:
            return f'found_debuginfo_total{{source="files"}} {files}' in answer.read().decode()
        return False

    wait_for(scanned, "debuginfod to scan its files")
    return url


class Handler(BaseHTTPRequestHandler):
    server: "FileServer"

    def answer(self, status: int, headers: dict[str, Any], body: bytes = b"") -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body)

    def do_GET(self) -> None:
        found = re.fullmatch(r"(?:/(\w+))?(/buildid/([0-9a-f]+)/debuginfo)", self.path)
        content = self.server.content
        if not found or found[1] == "empty" or bytes.fromhex(found[3]) not in content:
            self.answer(404, {})
        elif found[1] == "broken":
            self.answer(500, {})
        elif found[1] == "moved":
            self.answer(302, {"Location": found[2]})
        elif found[1] == "endless":
            self.answer(200, {}, bytes(16 << 20))
        else:
            self.answer(200, {"Content-Length": len(content)}, content[:100] if found[1] == "cut" else content)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


class FileServer(ThreadingHTTPServer):
    """Serves one debug file. Under /empty, /broken, /moved, /endless and /cut, it does as those say."""

    def __init__(self, content: bytes, tls: Optional[ssl.SSLContext] = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.socket: socket.socket = tls.wrap_socket(self.socket, server_side=True) if tls else self.socket
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.content = content
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *arguments: Any) -> None:
        self.shutdown()
        self.server_close()
