"""The time and size of `stalls` and `trace` over a server with a thousand threads."""

import time

from harness.crew import settle
from harness.daemon import Daemon
from harness.paths import workload
from harness.sandbox import Sandbox
from harness.tables import print_table

RUNS = 5


def main() -> None:
    with Sandbox() as sandbox:
        # Ten times the usual rate gives in seconds the samples of minutes.
        daemon = Daemon(sandbox, "--bucket", "10s", "--hz", 997)
        sandbox.spawn(workload("scheduling"), "crowd", 1000, 100)
        sandbox.spawn(workload("branches"), 4, 10**7)
        daemon.wait_for_weight(20_000)
        settle(daemon)
        daemon.stop()
        server = Daemon(sandbox, db=daemon.db, command="serve")
        rows: list[list[object]] = []
        for route, format in ("stalls", "json"), ("trace", "json"), ("trace", "perfetto"):
            seconds = []
            for _ in range(RUNS):
                began = time.monotonic()
                answer = server.request(f"/api/v1/{route}", format=format)
                seconds.append(time.monotonic() - began)
            assert answer.status == 200, answer.body
            rows.append([f"`{route}?format={format}`", f"{min(seconds) * 1000:.0f} ms", f"{len(answer.body) / 1e6:.2f} MB"])
        trace = server.json("trace")
        title = f"{len(trace['threads'])} threads, {trace['quality']['samples']} waits and samples"
        print_table(title, ["query", "time", "answer"], rows)


if __name__ == "__main__":
    main()
