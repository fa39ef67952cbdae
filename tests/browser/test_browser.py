"""Runs each *.test.js beside this file, which drives Chromium, against a real daemon."""

import json
import math
import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path
from typing import Any, Iterator

import pytest

from browser.stage import Stage, play
from harness.causes import stalled_object
from harness.crew import settle
from harness.daemon import Daemon
from harness.deploys import SOURCES, release
from harness.fleet import HOSTS, PODS, stage_fleet
from harness.java import start_java
from harness.paths import BUILD, PILOTLIGHT, workload, workload_source
from harness.sandbox import Sandbox
from harness.services import go_service, labelled_server
from harness.waiting import wait_for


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


def test_rules_that_need_no_browser() -> None:
    run_script("logic")


@pytest.mark.parametrize("script", ["offline", "formats"])
def test_files_that_convert_writes(script: str) -> None:
    run_script(script)


@pytest.mark.parametrize("script", ["incidents", "navigation", "views", "agreement", "sharing"])
def test_the_dashboard(stage: Stage, script: str) -> None:
    run_script(script, **stage.facts())


@pytest.mark.parametrize(
    "language", [pytest.param(language, marks=[] if language == "node" else [pytest.mark.full]) for language in SOURCES]
)
def test_the_diff_of_a_deploy(sandbox: Sandbox, language: str) -> None:
    commands = [release(sandbox.directory, language, number) for number in (1, 2)]
    daemon = Daemon(sandbox, "--hz", 997)
    started = time.time()
    pids = {}
    for name, command in zip(("old", "new"), commands):
        process = sandbox.spawn(*command, 2000)
        process.communicate()
        pids[name] = process.pid
    run_script("deploy", url=daemon.url, token=daemon.token, pids=pids, spans={"deploy": (started, time.time())})


@pytest.mark.full
def test_tasks_and_labels(sandbox: Sandbox, daemon: Daemon) -> None:
    service = go_service(sandbox, "/search,/cart=1=5ms", "/odd=1=100ms", "/lock=8", idle=40)
    traced = sandbox.spawn_ready(*labelled_server(sandbox, "local-exec"), stdin=subprocess.PIPE)
    daemon.wait_for_weight(1, "updateLedger", kind="tasks")
    daemon.wait_for_weight(1, label="trace_id=" + "a1" * 16)
    started = math.ceil(time.time())
    wait_for(lambda: time.time() > started + 2, "two whole seconds")
    pids = {"service": service.process.pid, "traced": traced.pid}
    run_script("tasks", url=daemon.url, token=daemon.token, pids=pids, spans={"serving": (started, started + 2)})


@pytest.mark.full
def test_every_function_of_javac(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--hz", 997)
    started = time.time()
    javac = sandbox.spawn("javac", "-d", sandbox.directory, *map(workload_source, ("java/Garbage.java", "deploy/Shop.java")))
    javac.communicate()
    daemon.wait_for_weight(100, r"com\.sun\.tools\.javac", pid=javac.pid)
    spans = {"garbage": (started, time.time())}
    run_script("agreement", url=daemon.url, token=daemon.token, pids={"java": javac.pid}, spans=spans, everyFunction=True)


def test_the_one_slow_request_among_a_thousand_threads(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--bucket", "10s")
    server = sandbox.spawn(workload("requests"), "crowded", 1000, 300)
    stall = json.loads(server.communicate()[0])
    settle(daemon)
    spans = {"requests": (daemon.started, time.time())}
    run_script("threads", url=daemon.url, token=daemon.token, pids={"server": server.pid}, spans=spans, stall=stall)


def test_a_live_page(sandbox: Sandbox, daemon: Daemon) -> None:
    spinner = sandbox.spawn(workload("shapes"), "deep", 20)
    daemon.wait_for_weight(20, ";leaf")
    run_script("live", url=daemon.url, token=daemon.token, pids={"spinner": spinner.pid, "daemon": daemon.process.pid})


def test_what_a_process_waited_on(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox)
    locks = sandbox.spawn_ready(workload("locks"), "mutex", sandbox.directory / "lock", stdin=subprocess.PIPE)
    java = start_java(sandbox, 17, "Blocked")
    stalled_object(daemon, 3, pid=locks.pid)
    wait_for(lambda: daemon.json("blocked", pid=java.pid, hide_idle=1)["threads"], "a thread to block")
    pids = {"locks": locks.pid, "java": java.pid}
    run_script("objects", url=daemon.url, token=daemon.token, pids=pids, spans={"all": (daemon.started, time.time())})


def test_a_snapshot_opens_with_the_whole_dashboard(stage: Stage) -> None:
    snapshot = stage.sandbox.directory / "snapshot.db"
    names = ["orders", "thumbnails"]
    snapshot.write_bytes(stage.daemon.request("/api/v1/snapshot", from_=stage.daemon.started, comm=names).body)
    # A real OOM kill belongs in a guest, where test_allocation.py checks that it sets this flag.
    with closing(sqlite3.connect(snapshot)) as store, store:
        store.execute("UPDATE processes SET oom_killed = 1 WHERE pid = ?", [stage.pids["thumbnails"]])
    server = Daemon(stage.sandbox, db=snapshot, command="serve")
    run_script("snapshot", **{**stage.facts(), "url": server.url, "token": server.token})


@pytest.mark.full
def test_the_dashboard_of_a_stopped_collector(sandbox: Sandbox) -> None:
    """It is stopped twice: until it loses samples, and then while the browser looks."""
    daemon = Daemon(sandbox, "--hz", 251)
    spinner = sandbox.spawn(workload("shapes"), "deep", 600)
    daemon.settled(20, ";leaf")
    sandbox.callback(daemon.process.send_signal, signal.SIGCONT)
    daemon.process.send_signal(signal.SIGSTOP)

    def cpu_seconds() -> float:
        return int(Path(f"/proc/{spinner.pid}/schedstat").read_text().split()[0]) / 1e9

    before = cpu_seconds()
    wait_for(lambda: cpu_seconds() > before + 4, "the ring to fill")
    daemon.process.send_signal(signal.SIGCONT)
    lossy: list[Any] = wait_for(lambda: daemon.json("timeline")["quality"].get("lossy"), "the loss")
    daemon.process.send_signal(signal.SIGSTOP)
    stopped = time.time()
    assert "stopped by a signal" in daemon.json("status")["problems"][0]
    run_script("gaps", url=daemon.url, token=daemon.token, started=daemon.started, lossy=lossy[-1], stopped=stopped)


def test_the_pages_of_a_fleet(sandbox: Sandbox) -> None:
    fleet = stage_fleet(sandbox)
    spans = {"all": (fleet.span["from_"], fleet.span["to"])}
    run_script("fleet", url=fleet.server.url, token=fleet.server.token, spans=spans, hosts=HOSTS, pods=PODS)
