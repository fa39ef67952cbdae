"""Cross-builds pilotlight for arm64 and runs tests in an emulated guest: `make test-arm64`.

A Debian root for arm64, unpacked but not configured, serves as the compiler's sysroot and as the
guest's root.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness.paths import CACHE, ROOT
from vm.guest import Machine, run_in_guest
from vm.kernels import collect_kernel

SYSROOT = CACHE / "arm64-root"
BUILD = "build/arm64"
TOOLS = """base-files bash busybox-static coreutils dash libc-bin linux-image-arm64 openjdk-17-jre-headless
procps python3 python3-pytest sqlite3 util-linux xz-utils""".split()


def unpack_root() -> None:
    libraries = [name for name in (ROOT / "packaging/build-packages.txt").read_text().split() if name.endswith("-dev")]
    partial = SYSROOT.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    # The host's own sources and settings for apt say where Debian comes from.
    sources = [*Path("/etc/apt").glob("sources.list"), *Path("/etc/apt/sources.list.d").glob("debian.sources")]
    options = [f"--aptopt={path}" for path in Path("/etc/apt/apt.conf.d").glob("99*")]
    include = "--include=" + ",".join(TOOLS + libraries)
    subprocess.run(["mmdebstrap", "--variant=extract", "--arch=arm64", include, *options, "bookworm", partial, *sources], check=True)
    for name in ("passwd", "group"):
        shutil.copy(f"/usr/share/base-passwd/{name}.master", partial / "etc" / name)
    for link in filter(Path.is_symlink, (partial / "usr/lib/aarch64-linux-gnu").iterdir()):
        if (goal := os.readlink(link)).startswith("/"):  # the linker would follow it on the host
            link.unlink()
            link.symlink_to("../../.." + goal)
    collect_kernel(partial, partial / "kernel")
    partial.rename(SYSROOT)


def cross_build() -> None:
    libraries = f"{SYSROOT}/usr/lib/aarch64-linux-gnu"
    compiler = f"aarch64-linux-gnu-gcc --sysroot={SYSROOT} -Wl,-rpath-link,{libraries}:{SYSROOT}/lib/aarch64-linux-gnu"
    search = {"PKG_CONFIG_SYSROOT_DIR": str(SYSROOT), "PKG_CONFIG_LIBDIR": f"{libraries}/pkgconfig:{SYSROOT}/usr/share/pkgconfig"}
    command = ["make", f"-j{os.cpu_count()}", f"BUILD={BUILD}", f"CC={compiler}", f"SYSROOT={SYSROOT}", "all", "workloads"]
    subprocess.run(command, cwd=ROOT, env={**os.environ, **search}, check=True)


if __name__ == "__main__":
    if not SYSROOT.exists():
        unpack_root()
    cross_build()
    machine = Machine("qemu-system-aarch64 -M virt -cpu cortex-a72", "ttyAMA0", SYSROOT / "kernel", SYSROOT)
    sys.exit(run_in_guest("arm64", ["env", f"BUILD={BUILD}", *sys.argv[1:]], machine=machine))
