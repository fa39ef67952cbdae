"""What the user sees first: the top object and the first finding of a daemon at its default flags."""

import time
from typing import Any

from harness.daemon import Daemon
from harness.sandbox import Sandbox
from harness.waiting import wait_for


def default_daemon(sandbox: Sandbox, **options: Any) -> Daemon:
    return Daemon(sandbox, "--bucket", "10s", "--cpu-budget", "1", **options)


def ask(daemon: Daemon, view: str, **query: Any) -> Any:
    return daemon.json(view, **{"from_": f"{daemon.started - 1:.3f}", **query})


def stalled_object(daemon: Daemon, seconds: float = 0, **query: Any) -> Any:
    """The first row of `objects`, once work has stalled on it for that long."""

    def found() -> Any:
        rows = ask(daemon, "objects", **query)["objects"]
        if rows and rows[0]["wait_ns"] - rows[0]["idle_ns"] > seconds * 1e9:
            return rows[0]
        time.sleep(0.5)

    return wait_for(found, f"{seconds} s of stalls")


def first_finding(daemon: Daemon, **query: Any) -> Any:
    findings = ask(daemon, "findings", **query)["findings"]
    assert findings, daemon.text("objects", format="text", **query)
    return findings[0]
