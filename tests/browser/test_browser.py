"""Runs each *.test.js beside this file, which drives Chromium, against a real daemon."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any, Iterator

import pytest

from browser.stage import Stage, play
from harness.daemon import Daemon
from harness.paths import BUILD, PILOTLIGHT
from harness.sandbox import Sandbox


def run_script(name: str, **facts: Any) -> None:
    facts = {"pilotlight": str(PILOTLIGHT), "screenshots": str(BUILD / "screenshots"), **facts}
    environment = {**os.environ, "PILOTLIGHT_STAGE": json.dumps(facts)}
    script = Path(__file__).with_name(f"{name}.test.js")
    assert subprocess.run(["node", "--test-reporter=spec", script], env=environment).returncode == 0


@pytest.fixture(scope="module")
def stage() -> Iterator[Stage]:
    if os.geteuid() != 0:
        pytest.skip("profiling needs root")
    with Sandbox() as sandbox:
        yield play(sandbox)


def test_the_offline_page() -> None:
    run_script("offline")


def test_the_formats_in_their_viewers() -> None:
    run_script("formats")


@pytest.mark.parametrize("script", ["incidents", "navigation", "views"])
def test_the_dashboard(stage: Stage, script: str) -> None:
    run_script(script, **stage.facts())


def test_a_snapshot_opens_with_the_whole_dashboard(stage: Stage) -> None:
    snapshot = stage.sandbox.directory / "snapshot.db"
    answer = stage.daemon.request("/api/v1/snapshot", from_=stage.daemon.started, pid=stage.pids["orders"])
    snapshot.write_bytes(answer.body)
    server = Daemon(stage.sandbox, db=snapshot, command="serve")
    run_script("snapshot", **{**stage.facts(), "url": server.url, "token": server.token})
