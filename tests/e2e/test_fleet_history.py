"""A fleet's tables over time: the migration, roll-ups, expiry, and fleets too large to start."""

import gzip
import tarfile
import time
from pathlib import Path
from typing import Any

import pytest

from harness.clickhouse import SCHEMA, ClickHouse, CurrentClickHouse, start_clickhouse
from harness.daemon import Daemon, pilotlight
from harness.fleet import finish_pushes, serve_fleet
from harness.folded import Folded
from harness.made_fleet import PERIOD_NS, make_batches, make_stacks
from harness.paths import workload
from harness.sandbox import Sandbox

DAY = 86400
ENGINES = [pytest.param(2, ClickHouse, id="18.16"), pytest.param(1, CurrentClickHouse, id="26.7", marks=pytest.mark.full)]


def own_database(shards: list[ClickHouse]) -> str:
    return "pilotlight_shard" if len(shards) > 1 else "default"


@pytest.mark.parametrize("count, kind", ENGINES)
def test_released_tables_migrate_and_released_daemons_still_push(sandbox: Sandbox, count: int, kind: type[ClickHouse]) -> None:
    released = sandbox.directory / "released"
    with tarfile.open(Path(__file__).with_name("released") / "clickhouse-1.tar.xz") as archive:
        archive.extractall(released)
    shards = start_clickhouse(sandbox, count, kind, released)

    def push_twice(host: str) -> None:
        for request in 2 * sorted(released.glob(f"{host}.*.gz")):
            shards[0].send(gzip.decompress(request.read_bytes()), insert_distributed_sync="1")

    push_twice("before")
    for shard in shards:
        if count > 1:
            shard.sql("DROP TABLE samples")
        shard.sql("RENAME TABLE samples TO samples_1", own_database(shards))
        for name in "node.sql", "from-version-1.sql":
            shard.run_file(SCHEMA / name, own_database(shards))
        if count > 1:
            shard.run_file(SCHEMA / "cluster.sql")
    push_twice("after")

    server = serve_fleet(sandbox, shards[0].url)
    start = int(shards[0].sql("SELECT toUInt32(min(time)) FROM samples"))
    span: dict[str, Any] = {"from_": start - 1, "to": start + 60}
    profiles = {host: Folded((released / f"{host}.folded").read_text()) for host in ("before", "after")}
    for host, profile in profiles.items():
        assert server.folded(**span, host=host, label="zone=a").stacks == profile.stacks
    answer = server.json("services", **span)
    (web,) = answer["services"]
    assert (web["name"], web["host_count"]) == ("web", 2)
    assert web["on_cpu_ns"] == pytest.approx(sum(profile.total for profile in profiles.values()) * 1e9 / 99, rel=1e-6)
    assert any("2 hosts run an earlier version" in note for note in answer["quality"]["notes"])
    assert server.json("objects", **span)["quality"]["lost"] is None


def roll_up(shards: list[ClickHouse], *flags: str) -> None:
    for shard in shards:
        result = pilotlight("roll-up", "--clickhouse", f"{shard.url}?database={own_database(shards)}", *flags)
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("count, kind", ENGINES)
def test_roll_ups_change_no_answer_and_outlive_the_detail(sandbox: Sandbox, count: int, kind: type[ClickHouse]) -> None:
    shards = start_clickhouse(sandbox, count, kind)
    server = serve_fleet(sandbox, shards[0].url)
    start = (int(time.time()) // 300) * 300 - 5 * DAY
    make_stacks(shards[0], 10)
    for _ in range(2):
        make_batches(shards[0], start, hosts=range(4), batches=30, rows=10, stacks=10)
    whole: dict[str, Any] = {"from_": start, "to": start + 900}
    cut = {"from_": start + 45, "to": start + 855}

    def figures(span: dict[str, Any]) -> Any:
        (service,) = server.json("services", **span)["services"]
        scheduler, functions = server.json("scheduler", **span), server.json("functions", service="s0", **span)
        steps = server.json("timeline", points=3, **span)["total"]
        return service, scheduler["threads"], scheduler["latency"], functions["covered_ns"], functions["functions"], sum(steps)

    assert (server.folded(**whole).total, server.folded(**cut).total) == (4 * 30 * 10, 4 * 27 * 10)
    before = figures(whole), figures(cut)
    roll_up(shards, "--keep-detail", "10d")
    assert shards[0].sql("SELECT sum(batches) FROM rollups FINAL") == "120"
    assert (figures(whole), figures(cut)) == before

    make_batches(shards[0], start, hosts=range(4, 5), batches=30, rows=10, stacks=10)
    assert server.folded(**whole).total == 5 * 30 * 10, "a late host counts before the next roll-up"
    before = figures(whole), server.folded(**whole).stacks
    roll_up(shards)
    assert shards[0].sql("SELECT count() FROM samples") == shards[0].sql("SELECT count() FROM counters") == "0"
    assert (figures(whole), server.folded(**whole).stacks) == before
    assert [gap["reason"] for gap in server.json("functions", host="host-1", **whole)["quality"]["gaps"]] == ["detail expired"]

    make_batches(shards[0], start, hosts=range(5, 6), batches=30, rows=10, stacks=10)
    roll_up(shards)
    assert server.folded(**whole).stacks == before[1], "what comes after the detail has gone replaces nothing"
    roll_up(shards, "--retention", "3d")
    assert server.json("status")["store"]["oldest"] is None and server.folded(**whole).total == 0
    if count > 1:
        assert "each shard" in pilotlight("roll-up", "--clickhouse", shards[0].url).stderr


@pytest.mark.parametrize("count, kind", ENGINES)
def test_a_large_fleet_is_bounded_and_says_what_it_lacks(sandbox: Sandbox, count: int, kind: type[ClickHouse]) -> None:
    shards = start_clickhouse(sandbox, count, kind)
    server = serve_fleet(sandbox, shards[0].url)
    start = (int(time.time()) // 300) * 300 - 7200
    make_stacks(shards[0], 80000)
    make_batches(shards[0], start, hosts=range(130), batches=4, rows=200, stacks=80000, lost=50)
    make_batches(shards[0], start - 600, hosts=range(130, 160), batches=1, rows=1, stacks=1)
    span: dict[str, Any] = {"from_": start, "to": start + 120}

    answer = server.json("functions", **span)
    quality = answer["quality"]
    assert answer["total"] == pytest.approx(130 * 4 * 200 * PERIOD_NS, rel=1e-9) and 0 < quality["sampling_error"] < 0.02
    halves = {row["name"]: row["total"] / answer["total"] for row in server.json("functions", sort="total", **span)["functions"][:3]}
    assert halves["f1"] == pytest.approx(0.5, abs=quality["sampling_error"])
    assert (quality["lost"], quality["losses"][0]["count"]) == (0.2, 130 * 4 * 50)
    assert (quality["hosts"], quality["missing_host_count"], len(quality["missing_hosts"])) == (130, 30, 20)
    assert quality["missing_hosts"][0] == {"host": "host-130", "missing_ns": 120 * 10**9, "reason": "no pushes"}

    series = server.json("timeline", by="host", limit=100, **span)["series"]
    assert (series[0]["name"], series[0]["total"]) == ("[other]", 30 * 4 * 200 * PERIOD_NS)
    why = server.json("why", service="s0", **span)
    assert why["working_ns"] / why["span_ns"] == pytest.approx(200 * PERIOD_NS / 30e9, rel=0.01), "it judges the average host"
    peers = server.json("peers", limit=5, **span)
    assert (len(peers["peers"]), peers["omitted"]) == (5, 125)


@pytest.mark.full
def test_a_busy_host_resamples_its_batches_and_says_so(sandbox: Sandbox) -> None:
    (shard,) = start_clickhouse(sandbox, 1)
    daemon = Daemon(sandbox, "--clickhouse", shard.url, "--push-interval", "1s", "--hz", 5000, "--clickhouse-rows", 50)
    sandbox.run(workload("branches"), 10, 2000)
    finish_pushes(daemon)
    assert int(shard.sql("SELECT max(rows) FROM (SELECT count() AS rows FROM samples GROUP BY batch)")) < 600
    span: dict[str, Any] = {"from_": int(daemon.started) - 1, "to": int(time.time()) + 1, "comm": "branches"}
    ours, theirs = serve_fleet(sandbox, shard.url).json("functions", **span), daemon.json("functions", **span)
    error = ours["quality"]["sampling_error"]
    assert ours["total"] == pytest.approx(theirs["total"], abs=5) and 0 < error < 0.1
    exact = {row["name"]: row["self"] for row in theirs["functions"]}
    for row in ours["functions"]:
        assert row["self"] == pytest.approx(exact[row["name"]], abs=2 * error * ours["total"])
