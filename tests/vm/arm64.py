"""Cross-builds pilotlight for arm64 and runs tests in an emulated guest: `make test-arm64`.

A Debian root for arm64, unpacked but not configured, serves as the compiler's sysroot and as the
guest's root.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Sequence

from harness.paths import CACHE, ROOT
from harness.sandbox import Word
from vm.guest import Machine, run_in_guest
from vm.kernels import collect_kernel

SYSROOT = CACHE / "arm64-root"
BUILD = "build/arm64"
TOOLS = """base-files bash busybox-static coreutils dash libc-bin linux-image-arm64 mount
openjdk-17-jdk-headless procps python3 python3-jsonschema python3-pytest sqlite3 systemtap-sdt-dev util-linux xz-utils""".split()


def run(*command: Word) -> None:
    subprocess.run([str(word) for word in command], check=True)


def unpack(suite: str, packages: Sequence[str], target: Path, sources: Sequence[Word] = ()) -> None:
    options = [f"--aptopt={path}" for path in Path("/etc/apt/apt.conf.d").glob("99*")]
    target.mkdir(parents=True)
    run("mmdebstrap", "--variant=extract", "--arch=arm64", f"--include={','.join(packages)}", *options, suite, target, *sources)


def add_node(root: Path) -> None:
    """Debian 12's Node.js is older than any we read. Debian 13's runs here on its own libraries."""
    newer = root / "opt/debian-13"
    libraries = "/opt/debian-13/usr/lib/aarch64-linux-gnu"
    unpack("trixie", ["nodejs"], newer)
    loader = ("--set-interpreter", f"{libraries}/ld-linux-aarch64.so.1", "--force-rpath", "--set-rpath", libraries)
    run("patchelf", *loader, "--output", root / "usr/bin/node", newer / "usr/bin/node")
    (root / "usr/bin/node").chmod(0o755)
    (root / "usr/share/nodejs").symlink_to("/opt/debian-13/usr/share/nodejs")


def unpack_root() -> None:
    libraries = [name for name in (ROOT / "packaging/build-packages.txt").read_text().split() if name.endswith("-dev")]
    partial = SYSROOT.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    # The host's own sources say where Debian 12 and its updates come from.
    sources = [*Path("/etc/apt").glob("sources.list"), *Path("/etc/apt/sources.list.d").glob("debian.sources")]
    unpack("bookworm", TOOLS + libraries, partial, sources)
    add_node(partial)
    for name in ("passwd", "group"):
        shutil.copy(f"/usr/share/base-passwd/{name}.master", partial / "etc" / name)
    for link in filter(Path.is_symlink, (partial / "usr/lib/aarch64-linux-gnu").iterdir()):
        if (goal := os.readlink(link)).startswith("/"):  # the linker would follow it on the host
            link.unlink()
            link.symlink_to("../../.." + goal)
    # Bytecode is the same on both architectures, and the guest would compile it at every boot.
    run(sys.executable, "-m", "compileall", "-qq", *partial.glob("usr/lib/python3*"))
    collect_kernel(partial, partial / "kernel")
    partial.rename(SYSROOT)


def cross_build() -> None:
    libraries = f"{SYSROOT}/usr/lib/aarch64-linux-gnu"
    compiler = f"aarch64-linux-gnu-gcc --sysroot={SYSROOT} -Wl,-rpath-link,{libraries}:{SYSROOT}/lib/aarch64-linux-gnu"
    environment = {
        **os.environ,
        "BUILD": BUILD,
        "CC": compiler,
        "PKG_CONFIG_SYSROOT_DIR": str(SYSROOT),
        "PKG_CONFIG_LIBDIR": f"{libraries}/pkgconfig:{SYSROOT}/usr/share/pkgconfig",
    }
    make = ["make", "-s", f"-j{os.cpu_count()}", f"CC={compiler}", f"SYSROOT={SYSROOT}", "all", "workloads"]
    for command in make, [sys.executable, "-B", "-c", "from harness.java import classes; classes()"]:
        subprocess.run(command, cwd=ROOT, env=environment, check=True)


def machine() -> Machine:
    if not SYSROOT.exists():
        unpack_root()
    return Machine("qemu-system-aarch64 -M virt -cpu cortex-a72 -accel tcg", "ttyAMA0", SYSROOT / "kernel", SYSROOT)


if __name__ == "__main__":
    guest = machine()
    cross_build()
    sys.exit(run_in_guest("arm64", ["env", f"BUILD={BUILD}", *sys.argv[1:]], machine=guest))
