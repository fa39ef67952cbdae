"""The Go service of tests/workloads/service.go."""

import subprocess
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from harness.programs import built
from harness.runtimes import conda_prefix
from harness.sandbox import Sandbox, Word
from harness.waiting import PATIENCE_SECONDS


def get(address: str, path: str) -> str:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{address}{path}", None, PATIENCE_SECONDS) as response:
        return str(response.read().decode())


def go_program(version: str = "debian", linking: str = "stripped") -> Path:
    go: Word = "go" if version == "debian" else conda_prefix(f"go-nocgo={version}") / "bin" / "go"
    cgo, *flags = {
        "stripped": ["", "-ldflags=-s -w"],
        "plain": ["0"],
        "pie": ["0", "-buildmode=pie", "-ldflags=-s -w"],
        "external": ["1", "-buildmode=pie", "-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld=lld"],
    }[linking]
    return built("service.go", f"service_{version}_{linking}", "env", f"CGO_ENABLED={cgo}", "CC=gcc", go, "build", *flags)


@dataclass
class GoService:
    process: "subprocess.Popen[str]"
    address: str


def go_service(sandbox: Sandbox, *loads: str, idle: int = 0, leaks: int = 0, program: Path | None = None) -> GoService:
    """Starts the service in the sandbox, and outside it the clients of `loads`, such as "/lock=8"."""
    process = sandbox.spawn(program or go_program(), "serve", idle, leaks)
    assert process.stdout
    address = process.stdout.readline().strip()
    if loads:
        sandbox.spawn_outside(go_program(), "ask", address, *loads)
    return GoService(process, address)
