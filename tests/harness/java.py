"""JDKs, and the Java workloads in tests/workloads/java."""

import functools
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any, Sequence

import pytest

from harness.family import children_of
from harness.paths import BUILD, workload_source
from harness.runtimes import conda_prefix
from harness.sandbox import Sandbox, Word

SOURCES = workload_source("java")


def jdk(version: int) -> Path:
    """The home of Debian's JDK 17, or of another version from conda-forge."""
    if version != 17:
        return (conda_prefix(f"openjdk={version}") / "bin" / "java").resolve().parents[1]
    found = sorted(Path("/usr/lib/jvm").glob("java-17-openjdk-*/bin/javac"))
    if not found:
        pytest.skip("install openjdk-17-jdk-headless")
    return found[0].parents[1]


def jdk_with_probes(version: int) -> Path:
    """conda-forge's builds lack USDT probes; Debian's and Temurin's have them."""
    found = sorted(Path("/usr/lib/jvm").glob(f"*-{version}-*/bin/java"))
    if not found:
        pytest.skip(f"install Temurin {version} under /usr/lib/jvm: it has USDT probes")
    return found[0].parents[1]


def versions(*quick: int, full: Sequence[int] = (8, 11, 17, 21, 25)) -> list[Any]:
    """Parameters for a test that `make test` runs on `quick`, and `make test-java` on `full` too."""
    return [pytest.param(version, marks=[] if version in quick else [pytest.mark.full]) for version in full]


@functools.cache
def classes() -> Path:
    """Compiles the workloads once, for JDK 8 so that all can run them."""
    directory = BUILD / "workloads" / "java"
    library = directory / "libcrossing.so"
    if not library.exists() or library.stat().st_mtime < max(path.stat().st_mtime for path in SOURCES.iterdir()):
        javac: list[Word] = [jdk(17) / "bin" / "javac", "--release", "8", "-d", directory, *SOURCES.glob("*.java")]
        subprocess.run(list(map(str, javac)), check=True)
        flags = ["-O2", "-fno-optimize-sibling-calls", "-fno-ipa-sra", "-shared", "-fPIC"]
        subprocess.run([*os.environ.get("CC", "cc").split(), *flags, "-o", str(library), str(SOURCES / "crossing.c")], check=True)
    return directory


def java_command(sandbox: Sandbox, version: int, *arguments: Word, probes: bool = False) -> list[Word]:
    """The classes are copied, so that another user can read them."""
    copy = shutil.copytree(classes(), sandbox.directory / "classes", dirs_exist_ok=True)
    home = jdk_with_probes(version) if probes else jdk(version)
    return [home / "bin" / "java", "-XX:-UsePerfData", "-cp", copy, *arguments]


def start_java(
    sandbox: Sandbox, version: int, *arguments: Word, prefix: Sequence[Word] = (), probes: bool = False
) -> "subprocess.Popen[str]":
    """Starts a workload, under the command `prefix` if there is one, and waits until it is ready."""
    process = sandbox.spawn(*prefix, *java_command(sandbox, version, *arguments, probes=probes), stdin=subprocess.PIPE)
    assert process.stdout and "ready\n" in process.stdout, f"{arguments} exited with {process.wait()}"
    return process


def collector_flags(name: str) -> list[str]:
    return ["-XX:+UnlockExperimentalVMOptions", f"-XX:+Use{name}GC", "-Xmx256m"]


def line_of(source: str, marker: str) -> int:
    """The number of the line that has the comment `// line of MARKER`."""
    lines = (SOURCES / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// line of {marker}"))


def container(user: int) -> list[Word]:
    """A prefix that runs a command as PID 1 of a namespace with its own /tmp, as another user."""
    script = 'exec 3< . && mount -t tmpfs tmp /tmp && mkdir -p "$PWD" && mount -c --bind /proc/self/fd/3 "$PWD" && exec "$@"'
    become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    return ["unshare", "--pid", "--mount", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script, "sh", *become]


def only_child(process: "subprocess.Popen[str]") -> int:
    (child,) = children_of(process.pid)
    return child
