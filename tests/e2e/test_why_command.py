"""`pilotlight why` finds a process by any of its names, in a daemon or a store, and `run` ends with it."""

import json
import re
import shlex

from harness import shops
from harness.daemon import pilotlight
from harness.sandbox import Sandbox
from harness.stage import Stage


def test_a_process_is_found_by_its_pid_name_or_unit_and_a_mistyped_name_gets_a_hint(stage: Stage) -> None:
    url, master = shops.gunicorn(stage, "--workers=2")
    shops.ask(stage, url, 2, 10)
    stage.watch(2)
    by_name, by_unit, by_pid = (json.loads(stage.ask(name, "--format", "json")) for name in ("gunicorn", "shop", str(master.pid)))
    assert (by_name["processes"], by_unit["processes"], by_pid["processes"]) == (3, 3, 1)
    assert any("child processes" in note for note in by_pid["notes"]), by_pid

    store = stage.directory / "copy.db"
    store.write_bytes(stage.daemon.request("/api/v1/snapshot").body)
    assert "The threads of 3 processes" in pilotlight("why", "shop", "--db", store, check=True).stdout
    mistyped = pilotlight("why", "shop.servcie", "--db", store)
    assert mistyped.returncode == 1 and "did you mean shop.service?" in mistyped.stderr
    assert "did you mean perl" in pilotlight("query", "--comm", "pearl", "--db", store, check=True).stderr
    assert pilotlight("why", 4_000_000, "--db", store).returncode == 1
    assert pilotlight("why", "shop", "perl", "--db", store).returncode == 2


def test_run_ends_with_the_summary_and_its_command_reads_the_saved_store(sandbox: Sandbox) -> None:
    script = "import fcntl, os, time\nos.fork()\ndef save():\n with open('x.lock', 'w') as f: fcntl.flock(f, fcntl.LOCK_EX); time.sleep(0.4)\nfor _ in range(3): save()"
    (sandbox.directory / "saver.py").write_text(script)
    result = pilotlight("run", "--output-dir", "the results", "/usr/bin/python3", "saver.py", cwd=sandbox.directory, check=True)
    summary = result.stderr.partition("flame graph:")[2]
    assert re.search(r"waits for .*x\.lock +in save \(saver\.py:4\)", summary), result.stderr
    commands = re.findall(r"^ +\$ pilotlight (query objects .*)", summary, re.M)
    assert "x.lock" in pilotlight(*shlex.split(commands[0]), cwd=sandbox.directory, check=True).stdout
