"""Services with tasks and labels: tests/workloads/service.go, and the server in tests/workloads/labels/."""

import platform
import subprocess
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from harness.paths import workload_source
from harness.programs import built
from harness.runtimes import conda_prefix
from harness.sandbox import Sandbox, Word
from harness.waiting import PATIENCE_SECONDS

WRITER, SERVER = workload_source("labels/writer.c"), workload_source("labels/server.c")
ON_ARM = platform.machine() == "aarch64"
TRADITIONAL, DESCRIPTORS = (f"-mtls-dialect={name}" for name in (("trad", "desc") if ON_ARM else ("gnu", "gnu2")))
# The compiler, how the writer gets into the process, and its flags.
MODELS = {
    "local-exec": ("gcc", "program", ["-rdynamic"]),
    "initial-exec": ("gcc", "linked", ["-ftls-model=initial-exec"]),
    "global-dynamic": ("gcc", "linked", [TRADITIONAL]),
    "global-dynamic-loaded": ("gcc", "loaded", [TRADITIONAL]),
    "descriptor": ("gcc", "linked", [DESCRIPTORS]),
    "descriptor-loaded": ("gcc", "loaded", [DESCRIPTORS, "-DBALLAST"]),
    "musl-local-exec": ("musl-gcc", "program", ["-rdynamic"]),
    "musl-global-dynamic": ("musl-gcc", "loaded", [TRADITIONAL]),
    "musl-descriptor": ("musl-gcc", "loaded", [DESCRIPTORS]),
}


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


def go_service(
    sandbox: Sandbox, *loads: str, idle: int = 0, leaks: int = 0, program: Path | None = None, cgroup: Path | None = None
) -> GoService:
    """Starts the service in the sandbox, and outside it the clients of `loads`, such as "/lock=8"."""
    process = sandbox.spawn(program or go_program(), "serve", idle, leaks, cgroup=cgroup)
    assert process.stdout
    address = process.stdout.readline().strip()
    if loads:
        sandbox.spawn_outside(go_program(), "ask", address, *loads)
    return GoService(process, address)


def name_of(model: str) -> str:
    return f"server{list(MODELS).index(model)}"


def labelled_server(sandbox: Sandbox, model: str) -> list[Word]:
    compiler, how, flags = MODELS[model]
    program, library = sandbox.directory / name_of(model), sandbox.directory / f"libcustomlabels-{model}.so"
    compile_ = [compiler, "-O1", "-D_GNU_SOURCE", "-pthread"]
    if how != "program":
        subprocess.run([*compile_, *flags, "-shared", "-fPIC", "-s", "-o", library, WRITER], check=True)
    parts: dict[str, list[str]] = {"program": [str(WRITER), *flags], "linked": ["-Wl,--no-as-needed", str(library)]}
    subprocess.run([*compile_, "-o", program, SERVER, *parts.get(how, [])], check=True)
    return [program, library] if how == "loaded" else [program]
