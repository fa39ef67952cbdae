"""What `make dist` writes, and roots to try it in."""

import functools
import platform
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest

from harness.paths import BUILD, CACHE, GUEST, ROOT, workload_source
from harness.sandbox import Word

VERSION = re.findall(r"^VERSION := (\S+)", (ROOT / "Makefile").read_text(), re.M)[0]
ARCH = platform.machine()
SERVER_NAME = "profiles.test"


def output(*command: Word, **options: Any) -> str:
    return subprocess.check_output([str(word) for word in command], text=True, **options)


def require(*tools: str) -> None:
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"needs {tool}")


def material(arch: str = ARCH) -> Path:
    """Holds a static, stripped `spinner`, its debug file in kept/, and a certificate and key for SERVER_NAME."""
    return BUILD / "dist" / arch / "test-material"


@functools.cache
def make_dist(arch: str) -> None:
    output("make", "-s", "-j2", "dist", f"ARCH={arch}", cwd=ROOT)
    (material(arch) / "kept").mkdir(parents=True, exist_ok=True)
    script = f"""{arch}-linux-gnu-gcc --sysroot=../sysroot -D_GNU_SOURCE -O2 -g -fno-optimize-sibling-calls -static "$0" -o spinner
        {arch}-linux-gnu-objcopy --only-keep-debug spinner kept/spinner.debug
        {arch}-linux-gnu-strip spinner
        openssl req -x509 -subj /CN=test -addext subjectAltName=DNS:{SERVER_NAME},IP:127.0.0.1 -nodes \
            -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout key.pem -out certificate.pem 2> /dev/null"""
    output("sh", "-ec", script, workload_source("spinner_a.c"), cwd=material(arch))


def product(suffix: str, kind: str = "linux") -> Path:
    """Builds it first, but for a guest, whose host has done so."""
    if not GUEST:
        make_dist(ARCH)
    return BUILD / f"pilotlight-{VERSION}-{kind}-{ARCH}.{suffix}"


def unpack(directory: Path) -> Path:
    """Returns the archive's top folder."""
    directory.mkdir(exist_ok=True)
    shutil.unpack_archive(product("tar.gz"), directory)
    return directory / f"pilotlight-{VERSION}-linux-{ARCH}"


def inside(root: Path) -> list[Word]:
    """A prefix that runs a command in `root` with the kernel's file systems, and with paths as it sees them."""
    for name in ("proc", "sys", "dev"):
        (root / name).mkdir(exist_ok=True)
    script = """for name in proc sys dev; do mount --rbind /$name "$0/$name"; done
        exec env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$(command -v chroot)" "$0" "${@//"$0"/}" """
    return ["unshare", "--mount", "--propagation", "private", "bash", "-ec", script, root]


def instead(*command: Word) -> list[Word]:
    """A prefix for Daemon that puts `command` in place of the binary that `make` built."""
    return ["bash", "-c", 'exec "${@:1:$0}" "${@:$0+2}"', len(command), *command]


def copy_debian_root(suite: str, target: Path) -> None:
    """Debian's essential packages, and name services that a static binary must not load."""
    require("mmdebstrap")
    kept = CACHE / f"debian-{suite}-root.tar"
    if not kept.exists():
        mirror = output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()[0]
        options = [f"--aptopt={path}" for path in Path("/etc/apt/apt.conf.d").glob("99*")]
        options += ["--variant=essential", "--include=libnss-myhostname", "--format=tar", "--quiet"]
        CACHE.mkdir(parents=True, exist_ok=True)
        output("mmdebstrap", *options, suite, kept.with_suffix(".partial"), f"deb {mirror} {suite} main")
        kept.with_suffix(".partial").rename(kept)
    target.mkdir()
    output("tar", "-xf", kept, "-C", target)
