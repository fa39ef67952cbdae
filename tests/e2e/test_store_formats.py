"""Stores that the first release wrote give the same answers, and old history is true of real programs."""

import json
import sqlite3
import tarfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest

from harness.daemon import Daemon, pilotlight
from harness.folded import Folded
from harness.paths import workload_source
from harness.sandbox import Sandbox
from harness.stores import ask, connect, copy_without_detail, read_view
from harness.waiting import wait_for

STORES = ["daemon.db", "minutes.db", "hours.db", "snapshot.db", "run.db"]


def unpack(sandbox: Sandbox) -> Path:
    folder = sandbox.directory / "released"
    with tarfile.open(Path(__file__).parent / "released" / "format-1.tar.xz") as archive:
        archive.extractall(folder)
    return folder


@pytest.mark.parametrize("name", STORES)
def test_a_released_store_answers_as_it_did(sandbox: Sandbox, name: str) -> None:
    store = unpack(sandbox) / name
    expected = json.loads(store.with_name("expected.json").read_text())[name]
    before = store.read_bytes(), sorted(store.parent.iterdir())
    for words, answer in expected["answers"]:
        assert ask(store, words) == answer, words
    served = Daemon(sandbox, command="serve", db=store)
    assert served.folded(from_="0").weight(";north") > 100
    served.stop()
    assert (store.read_bytes(), sorted(store.parent.iterdir())) == before

    # A daemon would add history of its own, so its first rows are told from the old ones by their IDs and times.
    with connect(store) as db:
        end_ns, process, stack, slice_id = db.execute(
            "SELECT max(to_ns), (SELECT max(id) FROM processes), (SELECT max(id) FROM stacks), max(id) FROM slices"
        ).fetchone()
        running = db.execute("SELECT id FROM processes WHERE exited_ns = 0").fetchall()
    Daemon(sandbox, db=store).stop()
    # The daemon may roll buckets up, which changes the stacks that rounding to microseconds favours. The views check waits.
    for words, answer in (pair for pair in expected["answers"] if "offcpu" not in pair[0]):
        assert ask(store, [*words, "--from", "0", "--to", str(end_ns // 10**9 + 1)]) == answer, words
    with closing(sqlite3.connect(store)) as db:
        assert db.execute("PRAGMA user_version").fetchone()[0] > 1
        db.executescript(
            f"DELETE FROM slices WHERE id > {slice_id}; DELETE FROM processes WHERE id > {process};"
            f"DELETE FROM stacks WHERE id > {stack}"
        )
        db.executemany("UPDATE processes SET exited_ns = 0 WHERE id = ?", running)  # It has seen that they are gone.
        for view, (columns, rows) in expected["views"].items():
            assert read_view(db, view, columns) == rows, view


def test_an_answer_says_how_much_of_it_format_1_folded(sandbox: Sandbox) -> None:
    store = unpack(sandbox) / "hours.db"
    share = Folded(pilotlight("query", "--db", store, "--format", "folded").stdout).share(r"\[rare\]")
    assert share > 0.2
    assert json.loads(pilotlight("query", "--db", store, "--format", "flat").stdout)["quality"]["folded"] == pytest.approx(share, abs=0.01)
    assert f"{share:.1%} folded" in pilotlight("query", "--db", store, "--format", "text").stdout
    served = Daemon(sandbox, command="serve", db=store)
    assert served.json("functions", from_="0")["quality"]["folded"] == pytest.approx(share, abs=0.01)
    assert served.json("timeline", from_="0", by="mode")["quality"]["folded"] > 0


def shares(answer: Any) -> dict[tuple[str, str], float]:
    return {(row["id"], part): row[part] / answer["total"] for row in answer["functions"] for part in ("self", "total")}


def test_a_compiler_has_the_same_profile_in_every_tier(sandbox: Sandbox) -> None:
    flags = ["--hz", "997", "--max-size", "200MiB"]
    first = Daemon(sandbox, *flags)
    command = ["gcc", "-D_GNU_SOURCE", "-O2", "-S", "-o", "/dev/null", str(workload_source("shapes.c"))]
    compiler = sandbox.spawn("sh", "-c", 'while "$@"; do :; done', "sh", *command)
    first.wait_for_weight(4000)
    compiler.kill()
    first.stop()
    end = f"{time.time():.3f}"
    daemon = Daemon(sandbox, *flags)  # A run that has ended is rolled up at once.

    def tier_total(tier: str) -> Any:
        with closing(sqlite3.connect(f"file:{daemon.db}?mode=ro", uri=True)) as db:
            return db.execute("SELECT sum(count) FROM samples WHERE kind = 'cpu' AND tier = ? AND to_ns <= ?", (tier, float(end) * 1e9)).fetchone()[0]

    exact = daemon.json("functions", from_="-1d", to=end, limit=100000)
    assert "sampling_error" not in exact["quality"]
    wait_for(lambda: tier_total("hour") == tier_total("minute") == exact["quality"]["samples"], "the totals of both tiers")
    top = {row["id"] for part in ("self", "total") for row in sorted(exact["functions"], key=lambda row: -row[part])[:50]}
    for tier in "minute", "hour":
        coarse = copy_without_detail(daemon.db, sandbox.directory / f"{tier}.db", tier)
        served = Daemon(sandbox, command="serve", db=coarse)
        answer = served.json("functions", from_="-1d", to=end, limit=100000)
        error = answer["quality"]["sampling_error"]
        assert answer["total"] == exact["total"]
        assert 0 < error < 0.15 and "folded" not in answer["quality"]
        found = shares(answer)
        for key, share in shares(exact).items():
            assert key[0] not in top or abs(found.get(key, 0) - share) <= error, key
        assert "sampling_error" not in served.json("timeline", from_="-1d", to=end)["quality"]
        for parameters in {"by": "mode"}, {"match": "malloc"}:
            assert 0.7 * error <= served.json("timeline", from_="-1d", to=end, **parameters)["quality"]["sampling_error"] <= 1
        assert any("resampled" in note for note in served.json("wakers", from_="-1d", to=end)["quality"]["notes"])
        assert "resampled, shares within" in pilotlight("query", "--db", coarse, "--format", "text").stdout
