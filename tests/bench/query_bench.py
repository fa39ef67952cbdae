"""The server's peak memory under three of the heaviest queries at once, on a store where nearly every stack is new."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness.daemon import Daemon
from harness.paths import workload
from harness.sandbox import Sandbox
from harness.tables import print_table

STACKS = 400_000
DEPTH = 40
AT_ONCE = 3


def record_flood(sandbox: Sandbox) -> tuple[Path, float, float]:
    daemon = Daemon(sandbox, "--hz", 9973, prefix=["nice", "-n", "-10"])
    spinners = [sandbox.spawn(workload("branches"), DEPTH, 10**7) for _ in range(2)]
    while daemon.json("timeline", from_=daemon.started)["quality"]["samples"] < STACKS * 1.3:
        time.sleep(2)
    for spinner in spinners:
        spinner.terminate()
    daemon.stop()
    return daemon.db, daemon.started, time.time()


def measure(sandbox: Sandbox, store: Path, route: str, query: dict[str, Any]) -> list[object]:
    server = Daemon(sandbox, db=store, command="serve")
    with ThreadPoolExecutor(AT_ONCE) as pool:
        answers = list(pool.map(lambda _: server.request(f"/api/v1/{route}", **query), range(AT_ONCE)))
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    server.stop()
    best = min(answers, key=lambda answer: answer.status)
    error = json.loads(best.headers.get("Pilotlight-Quality", "{}")).get("sampling_error", 0)
    peak_mb = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6
    statuses = ", ".join(str(answer.status) for answer in answers)
    return [f"{peak_mb:.0f} MB", statuses, f"{len(best.body) / 1e6:.1f} MB", f"{error * 100:.2f}"]


def main() -> None:
    with Sandbox() as sandbox:
        store, start, end = record_flood(sandbox)
        middle = (start + end) / 2
        halves = {"from_": middle, "to": end, "base_from": start, "base_to": middle}
        queries: dict[str, tuple[str, dict[str, Any]]] = {
            **{name: ("profile", {"format": name}) for name in ("svg", "flat", "folded", "json", "pprof", "cpuprofile", "speedscope")},
            "animated, 200 slices": ("profile", {"format": "animated", "slices": 200}),
            "inverted diff": ("diff", {"format": "flat", "invert": 1, **halves}),
            "timeline by mode": ("timeline", {"by": "mode"}),
            "findings": ("findings", {}),
            "why": ("why", {}),
        }
        rows = [[name, *measure(sandbox, store, *query)] for name, query in queries.items()]
        print_table("Three queries at once", ["query", "peak memory", "statuses", "answer", "sampling error, points"], rows)


if __name__ == "__main__":
    main()
