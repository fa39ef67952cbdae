"""Fixtures, and which tests run where."""

import ctypes
import fcntl
import os
import signal
import socket
import struct
from typing import Iterator

import pytest

from harness.daemon import Daemon
from harness.paths import GUEST
from harness.sandbox import Sandbox
from harness.stage import Stage


@pytest.fixture
def sandbox() -> Iterator[Sandbox]:
    if os.geteuid() != 0:
        pytest.skip("profiling needs root")
    with Sandbox() as made:
        yield made


@pytest.fixture
def daemon(sandbox: Sandbox) -> Daemon:
    """Profiles the sandbox, fast enough to give thousands of samples in seconds."""
    return Daemon(sandbox, "--hz", 199 if GUEST else 997)


@pytest.fixture
def stage(sandbox: Sandbox) -> Stage:
    return Stage(sandbox)


@pytest.fixture
def only_loopback(sandbox: Sandbox) -> Iterator[None]:
    """A network namespace for the test and all that it starts: debuginfod listens on every address."""
    new_net, set_flags, up = 0x40000000, 0x8914, 1
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as original:
        assert libc.unshare(new_net) == 0
        with socket.socket() as handle:
            fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))
        yield
        assert libc.setns(original.fileno(), new_net) == 0


def pytest_configure() -> None:
    # A shell starts background jobs with SIGINT ignored, and our workloads would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    def runs_here(item: pytest.Item) -> bool:
        if item.get_closest_marker("guest_only"):
            return bool(GUEST)
        return not GUEST or item.get_closest_marker("arm64" if GUEST == "arm64" else "guest") is not None

    config.hook.pytest_deselected(items=[item for item in items if not runs_here(item)])
    items[:] = filter(runs_here, items)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--no-skips", action="store_true", help="fail if a test is skipped, as in CI")


def pytest_sessionfinish(session: pytest.Session) -> None:
    reporter = session.config.pluginmanager.getplugin("terminalreporter")
    # The corpus is no part of the project, so a checkout may well be without it.
    skipped = [report for report in reporter.stats.get("skipped", []) if "test_convert_corpus" not in report.nodeid]
    if skipped and (session.config.getoption("--no-skips") or os.environ.get("CI")):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
