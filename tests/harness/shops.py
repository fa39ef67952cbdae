"""Debian's servers on a stage, each as the unit shop.service, with their clients and peers."""

import shutil
import subprocess
from pathlib import Path
from typing import Any, Optional, Sequence

from harness.java import jdk
from harness.paths import BUILD, workload_source
from harness.programs import built, free_port, wait_for_port
from harness.sandbox import Word
from harness.stage import Stage
from harness.waiting import wait_for

SOURCES = workload_source("shops")
POSTGRES = Path("/usr/lib/postgresql/15/bin")
AS_POSTGRES = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]


def go_shop() -> Path:
    return built("shops/shop.go", "go_shop", "go", "build", "-ldflags=-s -w")


def listening(port: int) -> str:
    wait_for_port(port)
    return f"http://127.0.0.1:{port}"


def peer(stage: Stage) -> str:
    """A server on another host, whose /N answers after N milliseconds."""
    stage.start_elsewhere(go_shop(), "peer", port := free_port())
    return listening(port)


def ask(stage: Stage, url: str, clients: int, pause_ms: int = 0) -> "subprocess.Popen[str]":
    return stage.start_elsewhere(go_shop(), "ask", url, clients, f"{pause_ms}ms")


def go(stage: Stage, *settings: str) -> str:
    stage.start("env", *settings, go_shop(), "serve", port := free_port(), peer(stage))
    return listening(port)


def gunicorn(stage: Stage, *flags: Word, port: int = 0, **options: Any) -> tuple[str, "subprocess.Popen[str]"]:
    port = port or free_port()
    shutil.copy(SOURCES / "wsgi_shop.py", stage.directory)
    process = stage.start("/usr/bin/gunicorn", "--log-level=error", "-b", f"127.0.0.1:{port}", *flags, "wsgi_shop:application", **options)
    return listening(port), process


def aiohttp(stage: Stage) -> str:
    stage.start("/usr/bin/python3", SOURCES / "aiohttp_shop.py", port := free_port(), peer(stage))
    return listening(port)


def node(stage: Stage, its_peer: str = "") -> str:
    stage.start("node", SOURCES / "shop.mjs", port := free_port(), its_peer)
    return listening(port)


def jvm(stage: Stage, *flags: Word) -> str:
    classes = BUILD / "workloads" / "shops"
    if not (classes / "Shop.class").exists() or (classes / "Shop.class").stat().st_mtime < (SOURCES / "Shop.java").stat().st_mtime:
        subprocess.run([jdk(17) / "bin" / "javac", "-d", classes, SOURCES / "Shop.java"], check=True)
    stage.start(jdk(17) / "bin" / "java", "-Djava.net.preferIPv4Stack=true", *flags, "-cp", classes, "Shop", port := free_port())
    return listening(port)


def nginx(stage: Stage, settings: str = "access_log off;", prefix: Sequence[Word] = ()) -> str:
    """It serves /small and /large."""
    port, home = free_port(), stage.directory
    for name, rows in ("small", 100), ("large", 30_000):
        (home / name).write_text("".join(f"<li>item {row * 7919 % 10007}</li>\n" for row in range(rows)))
    temporary = " ".join(f"{use}_temp_path {home};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (home / "nginx.conf").write_text(
        f"daemon off; worker_processes 1; pid {home}/nginx.pid; events {{}}"
        f" http {{ {temporary} {settings} server {{ listen 127.0.0.1:{port}; root {home}; }} }}"
    )
    stage.start(*prefix, "/usr/sbin/nginx", "-e", "stderr", "-c", home / "nginx.conf")
    return listening(port)


class Redis:
    def __init__(self, stage: Stage, *flags: Word, prefix: Sequence[Word] = (), **options: Any) -> None:
        self.stage, self.port = stage, free_port()
        settings: list[Word] = ["--bind", "127.0.0.1", "--port", self.port, "--save", "", "--enable-debug-command", "yes"]
        self.process = stage.start(*prefix, "redis-server", *settings, *flags, **options)
        wait_for_port(self.port)

    def call(self, *command: Word) -> None:
        assert self.stage.start_elsewhere("redis-cli", "-p", self.port, *command).wait() == 0

    def repeat(self, pause_seconds: float, *command: Word) -> None:
        self.stage.start_elsewhere("redis-cli", "-p", self.port, "-r", -1, "-i", str(pause_seconds), *command, stderr=subprocess.DEVNULL)

    def flood(self) -> None:
        load: list[Word] = ["-l", "-q", "-P", 64, "-r", 1000, "-t", "set,get,zadd"]
        self.stage.start_elsewhere("redis-benchmark", "-p", self.port, *load, stderr=subprocess.DEVNULL)


class Postgres:
    """A new cluster with the tables of pgbench. It has no TCP port."""

    def __init__(self, stage: Stage, *settings: str, home: Optional[Path] = None, scale: int = 1, prefix: Sequence[Word] = ()) -> None:
        self.stage, self.data = stage, (home or stage.directory) / "data"
        self.data.mkdir()
        shutil.chown(self.data, "postgres")
        quiet: dict[str, Any] = {"cwd": self.data, "stderr": subprocess.DEVNULL}
        assert stage.start_elsewhere(*AS_POSTGRES, POSTGRES / "initdb", "--no-sync", "-A", "trust", self.data, **quiet).wait() == 0
        flags = [f"--{setting}" for setting in ("listen_addresses=", "dynamic_shared_memory_type=mmap", *settings)]
        stage.start(*prefix, *AS_POSTGRES, POSTGRES / "postgres", "-D", self.data, "-k", self.data, *flags, **quiet)
        self.login: list[Word] = ["-h", self.data, "-U", "postgres", "postgres"]
        wait_for(lambda: stage.start_elsewhere(POSTGRES / "pgbench", *self.login, "-i", "-s", scale, **quiet).wait() == 0, "PostgreSQL")

    def pgbench(self, *flags: Word, script: str = "") -> list[Word]:
        """The command, which runs until it is ended."""
        path = self.stage.directory / f"{abs(hash(script))}.sql"
        path.write_text(script)
        return [POSTGRES / "pgbench", *self.login, "-n", "-T", 600, *flags, *(["-f", str(path)] if script else [])]

    def load(self, *flags: Word, script: str = "") -> None:
        self.stage.start_elsewhere(*self.pgbench(*flags, script=script), stderr=subprocess.DEVNULL)
