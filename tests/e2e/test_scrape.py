"""The scrape routes and the shipped configs, with real Prometheus, promtool and go tool pprof."""

import json
import os
import re
import shutil
import socket
import subprocess
import urllib.parse
import urllib.request
from contextlib import suppress
from pathlib import Path
from typing import Optional

from harness.daemon import Daemon
from harness.paths import ROOT, workload
from harness.sandbox import Sandbox
from harness.waiting import wait_for

MONITORING = ROOT / "packaging" / "monitoring"


def test_go_tool_pprof_fetches_the_next_seconds_of_a_selection(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--hz", 997, "--no-auth")
    sandbox.spawn(workload("spinner_a"))
    sandbox.spawn(workload("spinner_b"))
    daemon.wait_for_weight(1, "spin_in_a")
    report = subprocess.run(
        ["go", "tool", "pprof", "-top", "-seconds", "2", f"{daemon.url}/debug/pprof/profile?comm=spinner_a"],
        env={**os.environ, "PPROF_TMPDIR": str(sandbox.directory)}, text=True, capture_output=True, check=True).stdout
    assert "Type: cpu" in report and "Duration: 2s" in report
    assert re.search(r"flat +flat%.*\n.* spinner_burn", report) and "spin_in_a" in report and "spin_in_b" not in report


def test_each_alert_fires_when_it_should() -> None:
    subprocess.run(["promtool", "test", "rules", Path(__file__).with_name("alert_rules.yml")], check=True)


def test_metrics_pass_promtool_and_hold_what_the_alerts_read(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.run(workload("spinner_a"), 100)
    wait_for(lambda: daemon.json("status")["store"]["watermark"] is not None, "a sealed bucket")
    metrics = daemon.request("/metrics").body.decode()
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)
    wanted = set(re.findall(r"pilotlight_(?!push_)\w+", (MONITORING / "pilotlight.rules.yml").read_text()))
    wanted |= {"pilotlight_store_size_bytes", "pilotlight_cost_cpu_percent"}
    assert wanted <= set(re.findall(r"^\w+", metrics, re.MULTILINE))
    assert "spinner_a" not in metrics


def test_prometheus_scrapes_with_the_shipped_config_and_the_read_token(sandbox: Sandbox, daemon: Daemon) -> None:
    config = (MONITORING / "prometheus.yml").read_text()
    config = config.replace("127.0.0.1:7420", urllib.parse.urlsplit(daemon.url).netloc).replace("15s", "1s")
    config = config.replace("/etc/prometheus/pilotlight.token", f"{daemon.token_path}.read")
    (sandbox.directory / "prometheus.yml").write_text(config)
    shutil.copy(MONITORING / "pilotlight.rules.yml", sandbox.directory)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"127.0.0.1:{unused.getsockname()[1]}"
    sandbox.spawn_outside("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=series",
                          f"--web.listen-address={address}", "--log.level=warn")
    sandbox.run(workload("spinner_a"), 300)

    def scraped_samples() -> Optional[list[object]]:
        url = f"http://{address}/api/v1/query?query=pilotlight_cpu_samples_total%3E250"
        with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            return list(json.load(answer)["data"]["result"])
        return None

    assert len(wait_for(scraped_samples, "Prometheus to scrape")) == 1
