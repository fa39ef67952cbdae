"""Versions of Java, Node.js, Python and the peers that Debian does not ship, from conda-forge and npm."""

import fcntl
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.paths import CACHE


def conda_prefix(package: str) -> Path:
    """The directory that holds a package such as "openjdk=21", installed on first use."""
    prefix = CACHE / package.replace("=", "-")
    if list(prefix.glob(f"conda-meta/{package.partition('=')[0]}-*.json")):
        return prefix
    if not shutil.which("micromamba"):
        pytest.skip(f"{package} comes from conda-forge: install micromamba")
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package], check=True)
    return prefix


def npm_prefix(package: str) -> Path:
    """The directory whose node_modules has a package such as "0x@6.0.0", installed on first use."""
    prefix = CACHE / package.replace("@", "-")
    if not (prefix / "package-lock.json").exists():
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", prefix, package], check=True)
    return prefix
