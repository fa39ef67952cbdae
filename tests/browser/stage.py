"""Stages the incidents that the browser tests look into, under one daemon and in its sandbox."""

import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any, Optional

from harness.daemon import Daemon
from harness.paths import workload, workload_source
from harness.sandbox import Sandbox, Word
from harness.waiting import PATIENCE_SECONDS, wait_for

MARKUP_PROCESS = "<b>&\"'$(x)"


@dataclass
class Stage:
    sandbox: Sandbox
    daemon: Daemon
    # When each scene played, in Unix seconds, and the PID of each program's latest run.
    spans: dict[str, tuple[float, float]] = field(default_factory=dict)
    pids: dict[str, int] = field(default_factory=dict)
    old_version: Optional["Popen[str]"] = None

    def install(self, name: str, source: str) -> Path:
        """A workload under the name of a service, as the dashboard will list it."""
        path = self.sandbox.directory / name
        if not path.exists():
            shutil.copy(workload(source), path)
        return path

    def spawn(self, name: str, *command: Word, also_in: Optional[Path] = None) -> "Popen[str]":
        unit = self.sandbox.cgroup / f"{name}.service"
        process = self.sandbox.spawn(
            *command, cgroup=unit if unit.exists() else self.sandbox.child_cgroup(unit.name), also_in=also_in
        )
        self.pids[name] = process.pid
        return process

    def start(self, name: str, source: str, *arguments: Word, also_in: Optional[Path] = None) -> "Popen[str]":
        return self.spawn(name, self.install(name, source), *arguments, also_in=also_in)

    @property
    def redis_socket(self) -> Path:
        return self.sandbox.directory / "redis.sock"

    def facts(self) -> dict[str, Any]:
        server = {"url": self.daemon.url, "token": self.daemon.token}
        return {**server, "spans": self.spans, "pids": self.pids, "redisSocket": str(self.redis_socket)}


def finish(*processes: "Popen[str]") -> None:
    for process in processes:
        assert process.wait(PATIENCE_SECONDS) == 0, f"{process.args!r} failed"


def spike(stage: Stage) -> None:
    finish(stage.start("reports", "incident", "spike", 1000))


def waits(stage: Stage) -> None:
    # The old version outlives the next scenes, so that it is no short-lived process.
    stage.old_version = stage.start("checkout", "incident", "requests", 700, 1)
    finish(
        stage.start("orders", "waiting", "mix", 150, 20_000),
        stage.start("metrics", "incident", "stalls", 5),
        stage.start(MARKUP_PROCESS, "incident", "markup", 300),
    )


def deploy(stage: Stage) -> None:
    assert stage.old_version
    finish(stage.old_version)
    finish(stage.start("checkout", "incident", "requests", 120, 2))


def contention(stage: Stage) -> None:
    finish(
        stage.start("billing", "scheduling", "spinner", 300, 1, also_in=stage.sandbox.limited_cgroup(10, "billing.service")),
        stage.start("search", "scheduling", "spinner", 700, 0),
        stage.start("backup", "scheduling", "spinner", 700, 0),
    )


def kernel_and_memory(stage: Stage) -> None:
    growing = stage.start("thumbnails", "incident", "grow", 200)
    finish(stage.start("sessions", "incident", "kernel", 700))
    assert growing.stdout and growing.stdout.readline() == "ready\n"

    def is_measured() -> bool:
        rows = stage.daemon.json("memory", pid=growing.pid)["processes"]
        return bool(rows and stage.daemon.json("functions", kind="inuse", pid=growing.pid)["functions"])

    wait_for(is_measured, "the first reading of a young process's memory")
    growing.kill()  # as the OOM killer would; a real one belongs in a guest
    growing.wait()


def garbage(stage: Stage) -> None:
    sources = [workload_source(f"java/{name}.java") for name in ("Garbage", "Allocating")]
    finish(stage.sandbox.spawn_outside("javac", "-J-XX:TieredStopAtLevel=1", "-d", stage.sandbox.directory, *sources))
    finish(stage.spawn("java", "java", "-Xmx56m", "-XX:+UseParallelGC", "Garbage", 4000))


def allocation(stage: Stage) -> None:
    """Allocates until the daemon has probed it for a while, and then idles."""
    java = stage.sandbox.spawn_ready("java", "-XX:+DTraceAllocProbes", "-Xmx56m", "Allocating", stdin=PIPE)
    stage.pids["allocating"] = java.pid

    def probed() -> bool:
        assert java.stdin and java.stdout
        print(500, file=java.stdin, flush=True)
        java.stdout.readline()
        return bool(stage.daemon.json("functions", kind="alloc", pid=java.pid)["quality"]["samples"] > 5000)

    wait_for(probed, "allocation samples")


def short_lived(stage: Stage) -> None:
    script = 'for _ in $(seq 60); do "$0" spike 15; done'
    finish(stage.spawn("cron", "bash", "-c", script, stage.install("healthcheck", "incident")))


def redis(stage: Stage) -> None:
    """The server stays, so that the live views have a running process."""
    socket = stage.redis_socket
    stage.spawn("redis-server", "redis-server", "--port", 0, "--unixsocket", socket, "--save", "")
    wait_for(socket.exists, "redis to listen")
    load = ["-s", socket, "-n", 25_000, "-P", 4, "-r", 100_000, "-t", "set,get,lpush,sadd,zadd,hset,mset", "--csv"]
    finish(stage.spawn("redis-benchmark", "redis-benchmark", *map(str, load)))


def gap(stage: Stage) -> None:
    stage.daemon.text("pause", "POST")
    time.sleep(1.5)
    stage.daemon.text("resume", "POST")


def play(sandbox: Sandbox) -> Stage:
    stage = Stage(sandbox, Daemon(sandbox, "--hz", 997))
    for scene in (spike, gap, waits, contention, kernel_and_memory, deploy, garbage, allocation, short_lived, redis):
        started = time.time()
        scene(stage)
        stage.spans[scene.__name__] = (started, time.time())
    return stage
