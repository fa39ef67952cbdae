"""Real programs, as distributions ship them, each with work that keeps it busy until it is ended."""

import os
import shutil
import socket
import subprocess
from pathlib import Path
from typing import Callable

from harness.paths import BUILD, workload_source
from harness.sandbox import Sandbox, Word
from harness.waiting import wait_for

QUERY = """
CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 20000)
  SELECT i, hex(randomblob(8)) AS word FROM n;
CREATE INDEX words ON t(word);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
  SELECT sum((SELECT count(DISTINCT substr(word, 1, 3)) FROM t WHERE word > printf('%X', n.i % 16))) FROM n;
"""

SCRIPT = """
import json, re, zlib
while True:
    text = json.dumps([{"key": str(i), "values": list(range(i % 20))} for i in range(500)])
    sorted(json.loads(text), key=lambda item: re.sub("1", "2", item["key"]))
    zlib.compress(text.encode())
"""

CLIENT = """
import socket, sys
while True:
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
        server.sendall(b"GET /page HTTP/1.1\\r\\nHost: a\\r\\nAccept-Encoding: gzip\\r\\n\\r\\n" * 50)
        server.sendall(b"GET /page HTTP/1.0\\r\\n\\r\\n")
        while server.recv(1 << 20):
            pass
"""


def built(source: str, name: str, *compiler: Word) -> Path:
    """Compiles tests/workloads/SOURCE into build/workloads/NAME, unless that is newer."""
    output = BUILD / "workloads" / name
    if not output.exists() or output.stat().st_mtime < workload_source(source).stat().st_mtime:
        command = [*map(str, compiler), "-o", str(output), str(workload_source(source))]
        subprocess.run(command, check=True, env={**os.environ, "GOCACHE": str(BUILD / "go-cache")})
    return output


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_for_port(port: int) -> None:
    def accepts() -> bool:
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    wait_for(accepts, f"port {port}")


def _redis(sandbox: Sandbox) -> "subprocess.Popen[str]":
    port = free_port()
    server = sandbox.spawn("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")
    wait_for_port(port)
    load = ["-l", "-q", "-P", "32", "-n", "20000", "-r", "1000", "-t", "set,get,incr,zadd,hset,sadd"]
    sandbox.spawn_outside("redis-benchmark", "-h", "127.0.0.1", "-p", port, *load, stdout=subprocess.DEVNULL)
    return server


def _nginx(sandbox: Sandbox) -> "subprocess.Popen[str]":
    port, home = free_port(), sandbox.directory
    (home / "page").write_text(SCRIPT * 20)
    temporary = " ".join(f"{use}_temp_path {home};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (home / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {home}/nginx.pid; events {{}} http {{ {temporary} access_log off;"
        f" gzip on; gzip_types *; server {{ listen 127.0.0.1:{port}; root {home}; }} }}"
    )
    server = sandbox.spawn(shutil.which("nginx") or "/usr/sbin/nginx", "-e", "stderr", "-c", home / "nginx.conf")
    wait_for_port(port)
    sandbox.spawn_outside("/usr/bin/python3", "-c", CLIENT, port, stderr=subprocess.DEVNULL)
    return server


def _xz(sandbox: Sandbox) -> "subprocess.Popen[str]":
    with open("/dev/urandom", "rb") as noise:
        return sandbox.spawn("/usr/bin/xz", "-1", "-T2", stdin=noise, stdout=subprocess.DEVNULL)


def _openssl(sandbox: Sandbox) -> "subprocess.Popen[str]":
    algorithms = ["sha256", "sha512", "aes-128-cbc", "rsa2048", "ecdsap256", "-evp", "aes-256-gcm"]
    options = ["-seconds", "1", "-bytes", "8192", *algorithms[-2:], *algorithms[:-2]]
    loop = ["sh", "-c", 'while /usr/bin/openssl speed "$@"; do :; done', "sh"]
    return sandbox.spawn(*loop, *options, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def _musl(name: str, *flags: str) -> Callable[[Sandbox], "subprocess.Popen[str]"]:
    return lambda sandbox: sandbox.spawn(built("libc_user.c", name, "musl-gcc", "-O2", *flags))


PROGRAMS: dict[str, Callable[[Sandbox], "subprocess.Popen[str]"]] = {
    "sqlite3": lambda sandbox: sandbox.spawn("/usr/bin/sqlite3", ":memory:", QUERY),
    "python3": lambda sandbox: sandbox.spawn("/usr/bin/python3", "-c", SCRIPT),
    "xz": _xz,
    "redis-server": _redis,
    "nginx": _nginx,
    "openssl": _openssl,
    "go": lambda sandbox: sandbox.spawn(built("busy.go", "busy_go", "go", "build", "-ldflags=-s -w")),
    "rust": lambda sandbox: sandbox.spawn(built("busy.rs", "busy_rust", "rustc", "-O")),
    "musl": _musl("libc_user_musl"),
    "musl-static": _musl("libc_user_static", "-static"),
}
