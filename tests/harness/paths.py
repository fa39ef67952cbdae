"""Where things are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
PILOTLIGHT = BUILD / "pilotlight"
SHARED = ROOT.parent / "shared"
# Runtimes and kernels, which are downloaded once and outlive `make clean`.
CACHE = Path(os.environ.get("PILOTLIGHT_TEST_CACHE", "/var/cache/pilotlight-tests"))
# The guest's kernel, such as "6.1", or "" on the machine itself. Guests check function, not rates.
GUEST = os.environ.get("PILOTLIGHT_GUEST", "")


def workload(name: str) -> Path:
    """The program built from tests/workloads/NAME.c."""
    return BUILD / "workloads" / name


def workload_source(name: str) -> Path:
    return ROOT / "tests" / "workloads" / name
