"""Makes format-1.tar.xz: stores that a released build wrote, and the answers that it gave from them.

As root, with that build's `pilotlight` in OLD:

    BUILD=OLD PYTHONPATH=tests unshare --uts python3 tests/e2e/released/record.py
"""

import json
import shutil
import socket
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

from harness.daemon import Daemon, pilotlight
from harness.paths import ROOT
from harness.sandbox import Sandbox
from harness.stores import ask, copy_without_detail, read_views
from harness.waiting import wait_for

QUESTIONS = [
    ["--format", "folded"],
    ["--format", "folded", "--kind", "offcpu", "--group", "thread"],
    ["--format", "folded", "--kind", "faults"],
    ["--format", "folded", "--match", "east;west|south", "--invert"],
]


def has_hour(store: Path) -> bool:
    with closing(sqlite3.connect(f"file:{store}?mode=ro", uri=True)) as db:
        return bool(db.execute("SELECT count(*) FROM periods WHERE tier = 'hour' AND folded").fetchone()[0])


def write_stores(sandbox: Sandbox, program: Path, folder: Path) -> None:
    """So small a store folds its minutes, and a restart rolls the first run up into an hour."""
    first = Daemon(sandbox, "--hz", 997, "--max-size", "8MiB", "--bucket", "2s")
    sandbox.spawn("sh", "-c", f"sleep 0.3; {program} 10 1500; sleep 0.3").wait()
    first.stop()
    second = Daemon(sandbox, "--max-size", "8MiB", "--bucket", "2s")
    sandbox.spawn(program, 2, 200).wait()
    wait_for(lambda: has_hour(second.db), "an hour to be made")
    (folder / "snapshot.db").write_bytes(second.request("/api/v1/snapshot").body)
    second.stop()
    shutil.copy(second.db, folder / "daemon.db")
    for tier in "minute", "hour":
        copy_without_detail(second.db, folder / f"{tier}s.db", tier)
    pilotlight("run", "--output-dir", sandbox.directory / "run", "--", program, 3, 200, check=True)
    shutil.copy(next((sandbox.directory / "run").glob("*.db")), folder / "run.db")


def main() -> None:
    socket.sethostname("example")
    with Sandbox() as sandbox:
        folder = sandbox.directory / "stores"
        folder.mkdir()
        program = sandbox.directory / "branches"
        subprocess.run(["strip", "--strip-debug", "-o", program, ROOT / "build/workloads/branches"], check=True)
        write_stores(sandbox, program, folder)
        expected = {
            store.name: {"answers": [[words, ask(store, words)] for words in QUESTIONS], "views": read_views(store)}
            for store in sorted(folder.glob("*.db"))
        }
        (folder / "expected.json").write_text(json.dumps(expected))
        with tarfile.open(Path(__file__).with_name("format-1.tar.xz"), "w:xz") as archive:
            archive.add(folder, ".")


if __name__ == "__main__":
    main()
