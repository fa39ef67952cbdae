"""The store under a real daemon: a disk that fills, corruption, a private directory and the sqlite3 shell."""

import math
import os
import random
import sqlite3
import subprocess
import time
from contextlib import closing
from typing import Any

import pytest

from harness.daemon import Daemon
from harness.disks import fill_up, small_disk
from harness.paths import ROOT, workload
from harness.sandbox import Sandbox
from harness.waiting import wait_for


def store_status(daemon: Daemon) -> Any:
    return daemon.json("status")["store"]


def test_on_a_full_disk_queries_go_on_and_writing_resumes(sandbox: Sandbox) -> None:
    disk = small_disk(sandbox, "16m")
    daemon = Daemon(sandbox, "--min-free", "0", db=disk / "profiles.db")
    sandbox.spawn(workload("spinner_a"), 600000)
    before = daemon.wait_for_weight(10, "spin_in_a").total
    fill_up(disk / "ballast")
    wait_for(lambda: "disk is full" in daemon.log(), "a write to fail")
    assert daemon.folded().total >= before
    (disk / "ballast").unlink()
    wait_for(lambda: "works again" in daemon.log(), "writing to resume")
    daemon.wait_for_weight(10, "spin_in_a", from_=f"{time.time():.3f}")


def test_the_server_follows_a_store_that_was_set_aside(sandbox: Sandbox) -> None:
    private = sandbox.directory / "private"
    private.mkdir(0o700)
    daemon = Daemon(sandbox, db=private / "profiles.db")
    sandbox.spawn(workload("spinner_a"), 600000)
    daemon.wait_for_weight(10, "spin_in_a")
    with closing(sqlite3.connect(daemon.db)) as db, db:
        db.execute("INSERT INTO slices (id, tier, parent, from_ns, to_ns) VALUES (1e9, 0, -1, 2, 1)")
    wait_for(lambda: "profiles.db.corrupt-1" in daemon.log(), "the store to be set aside")
    daemon.wait_for_weight(10, "spin_in_a", from_=f"{time.time():.3f}")
    assert os.path.getsize(f"{daemon.db}.corrupt-1") > 0
    assert store_status(daemon)["corrupt_stores"] == 1


@pytest.mark.full
def test_a_killed_daemon_loses_nothing_before_its_watermark(sandbox: Sandbox) -> None:
    """The store's unit tests kill it 200 times, at chosen writes. These kills hit the whole daemon."""
    sandbox.spawn("sh", "-c", 'while :; do "$0" 20; sleep 0.05; done', workload("spinner_a"))
    delays = random.Random(1)
    sealed: dict[tuple[int, int], float] = {}
    for _ in range(12):
        daemon = Daemon(sandbox)
        start = math.ceil(time.time())
        wait_for(lambda: time.time() > start + 3)
        asked = time.time()
        watermark = round(store_status(daemon)["watermark"])
        assert asked - watermark <= 2, "two buckets"
        sealed[start, watermark] = daemon.folded(from_=start, to=watermark).total
        time.sleep(delays.random())
        daemon.process.kill()
        daemon.process.wait()
    daemon = Daemon(sandbox)
    assert {span: daemon.folded(from_=span[0], to=span[1]).total for span in sealed} == sealed
    assert all(sealed.values()) and store_status(daemon)["corrupt_stores"] == 0


def test_the_queries_in_the_manual_work_in_the_shell(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.spawn(workload("spinner_a"), 600000)
    daemon.wait_for_weight(50, "spin_in_a")
    daemon.json("pause", "POST")  # A minute is rolled up as soon as its run ends.
    script = (ROOT / "docs" / "store.md").read_text().split("```sql\n")[1].split("```")[0]

    def answer(statements: str) -> str:
        return subprocess.run(["sqlite3", "-readonly", daemon.db], input=statements, text=True, capture_output=True, check=True).stdout

    expected = f"{daemon.folded().total:.0f}\n"
    wait_for(lambda: answer("SELECT sum(count) FROM samples WHERE tier = 'minute' AND kind = 'cpu'") == expected, "the roll-up")
    for statement in script.split("\n\n"):
        assert "spinner_a" in answer(statement), statement
