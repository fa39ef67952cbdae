"""Incidents with a known cause, on Debian's servers. `pilotlight why` is asked once, and its first finding names the cause."""

import os
import re
import subprocess
import time

import pytest

from harness import shops
from harness.causes import ask, stalled_object
from harness.disks import slow_disk
from harness.paths import workload_source
from harness.stage import ONE_CPU, Stage
from harness.waiting import wait_for

FULL = pytest.mark.full


def line_of(source: str, text: str) -> int:
    return next(number for number, line in enumerate((shops.SOURCES / source).read_text().splitlines(), 1) if text in line)


def test_postgres_with_one_hot_row(stage: Stage) -> None:
    script = "BEGIN;\nUPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = 1;\n\\sleep 5 ms\nEND;\n"
    shops.Postgres(stage, "synchronous_commit=off").load("-c", 8, script=script)
    assert stage.expect("lock", seconds=5)["object"] == "row lock"
    lock = stalled_object(stage.daemon, unit="shop")
    assert (lock["type"], lock["name"], lock["reason"], lock["holders"][0]["name"]) == ("lock", "row lock", "lock", "postgres")
    assert stage.daemon.folded(kind="offcpu", reason="poll").weight("ProcSleep") == 0


@pytest.mark.parametrize("script", ["simple-update", pytest.param("tpcb-like", marks=FULL)])
def test_postgres_on_a_slow_disk(stage: Stage, script: str) -> None:
    disk, slow_down = slow_disk(stage.sandbox)
    postgres = shops.Postgres(stage, home=disk)
    daemon = stage.daemon
    slow_down(0.05)
    stage.start(*postgres.pgbench("-b", script, "-c", 8, "-j", 8), unit="client.service")
    assert "/pg_wal/" in stage.expect("disk", "device loop", seconds=6)["object"]
    server = stalled_object(daemon, comm="pgbench")
    assert (server["type"], server["name"]) == ("socket", f"{disk}/data/.s.PGSQL.5432")
    last = server["chain"][-1]
    assert (last["name"], last["type"]) == ("postgres: client backend", "file") and last["object"].startswith(f"{disk}/data/pg_wal/"), server
    assert ask(daemon, "objects", object="^loop")["objects"][0]["device"].startswith("loop")


@FULL
def test_postgres_without_an_index(stage: Stage) -> None:
    shops.Postgres(stage, prefix=ONE_CPU).load("-c", 3, script="SELECT count(*) FROM pgbench_accounts WHERE abalance = 7;\n")
    stage.expect("saturated", "behind its own threads", "ExecScan|SeqScan|heap_getnext")


@FULL
def test_postgres_with_a_connection_for_each_query(stage: Stage) -> None:
    shops.Postgres(stage).load("-S", "-C", "-R", 150)
    stage.expect("storm", r"postgres \(PID \d+\) started postgres")


@FULL
def test_postgres_behind_a_forgotten_table_lock(stage: Stage) -> None:
    postgres = shops.Postgres(stage)
    postgres.load("-S", "-c", 4, "-R", 200)
    stage.watch(1)
    postgres.load(script="BEGIN;\nLOCK TABLE pgbench_accounts;\n\\sleep 600 s\nEND;\n")
    # A timer of postgres's own can wake a backend within 10 s, which then begins a new wait.
    stage.expect("blocked lock", "table lock", "LockRelationOid", seconds=13)


def test_redis_with_keys_on_a_large_database(stage: Stage) -> None:
    redis = shops.Redis(stage)
    redis.call("debug", "populate", 400_000)
    redis.repeat(0.01, "get", "key:1")
    redis.repeat(0, "keys", "*session*")
    stage.expect("busy", "keysCommand", seconds=5)


@FULL
def test_redis_that_syncs_each_write_to_a_slow_disk(stage: Stage) -> None:
    disk, slow_down = slow_disk(stage.sandbox)
    redis = shops.Redis(stage, "--dir", disk, "--appendonly", "yes", "--appendfsync", "always")
    slow_down(0.05)
    redis.repeat(0.01, "incr", "orders")
    stage.expect("disk", r"device loop", r"appendonly\.aof")


def test_redis_under_a_cpu_quota(stage: Stage) -> None:
    shops.Redis(stage, quota=10).flood()
    stage.expect("throttled", "redis-server", seconds=5)


@FULL
def test_redis_beside_a_compressor_on_its_cpu(stage: Stage) -> None:
    shops.Redis(stage, prefix=ONE_CPU).flood()
    with open("/dev/urandom", "rb") as data:
        stage.start(*ONE_CPU, "nice", "-n", -5, "xz", "-1", unit="backup.service", stdin=data)
    stage.expect("neighbour", r"A neighbour, xz \(PID", "redis-server queued")


@FULL
def test_redis_whose_neighbour_came_half_a_minute_ago(stage: Stage) -> None:
    redis = shops.Redis(stage, prefix=ONE_CPU)
    redis.repeat(0.001, "incr", "visits")
    stage.watch(100)
    redis.flood()
    stage.start(*ONE_CPU, "nice", "-n", -5, "sha256sum", "/dev/zero", unit="backup.service")
    stage.expect("neighbour", "A neighbour, sha256sum", seconds=20)


@FULL
def test_redis_among_equal_jobs_on_its_cpu(stage: Stage) -> None:
    shops.Redis(stage, prefix=ONE_CPU).flood()
    for index, digest in enumerate(["md5sum", "sha1sum", "sha256sum", "sha512sum", "b2sum"]):
        stage.start(*ONE_CPU, digest, "/dev/zero", unit=f"job{index}.service")
    stage.expect("saturated", "redis-server queued", "no single process")


@FULL
def test_nginx_that_compresses_too_hard(stage: Stage) -> None:
    shops.ask(stage, shops.nginx(stage, "access_log off; gzip on; gzip_types *; gzip_comp_level 9;") + "/large", 4)
    stage.expect("busy", "deflate")


@FULL
def test_nginx_that_logs_to_a_slow_reader(stage: Stage) -> None:
    os.mkfifo(log := stage.directory / "access.pipe")
    stage.start_elsewhere("perl", "-e", "open LOG, shift; select undef, undef, undef, 0.1 while sysread LOG, $_, 4096", log)
    shops.ask(stage, shops.nginx(stage, f"access_log {log};") + "/small", 4)
    stage.expect("downstream", r"access\.pipe")


def test_nginx_beside_a_storm_of_scripts(stage: Stage) -> None:
    for name in "poll.sh", "backup.sh":
        (stage.directory / name).write_text("#!/bin/sh\ncat /proc/self/status | grep -c Vm\n")
        (stage.directory / name).chmod(0o755)
    shops.ask(stage, shops.nginx(stage) + "/small", 2, 10)
    stage.watch(0)
    parent = stage.start("bash", "-c", "while :; do ./poll.sh; done", unit="monitor.service")
    stage.start("dash", "-c", "./backup.sh; sleep 600", unit="backup.service")
    stage.watch(5)
    first = stage.why()["findings"][0]
    assert first["type"] == "storm" and first["text"].startswith(f"bash (PID {parent.pid}) started poll.sh "), first


def test_gunicorn_with_one_slow_backend_of_three(stage: Stage) -> None:
    backends = []
    for seconds in 0.005, 0.2, 0.005:
        process = stage.start("/usr/bin/python3", workload_source("python_backend.py"), str(seconds), unit="backend.service", stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert process.stdout
        backends.append(f"127.0.0.1:{int(process.stdout.readline())}")
    url, _ = shops.gunicorn(stage, "--workers=3", "-e", "PEER=" + " ".join(f"http://{backend}/" for backend in backends))
    stage.watch(1)
    client = shops.ask(stage, url + "/backends", 6)
    finding = stage.expect("downstream", "sleeping in Backend.do_GET", seconds=5)
    assert finding["object"] == backends[1] and finding["place"].startswith("call_backend (wsgi_shop.py:")
    assert finding["line"] == line_of("wsgi_shop.py", "opener.open")
    client.kill()
    log = stage.directory / f"waited-{backends[1]}"
    wait_for(lambda: time.time() > log.stat().st_mtime + 0.6, "the queue to empty")
    slow = stalled_object(stage.daemon, unit="shop")
    assert (slow["type"], slow["name"]) == ("socket", backends[1])
    assert slow["wait_ns"] == pytest.approx(sum(map(int, log.read_text().split())), rel=0.1)


def test_gunicorn_bound_by_the_gil(stage: Stage) -> None:
    shops.ask(stage, shops.gunicorn(stage, "--threads=6")[0] + "/report", 6)
    assert stage.expect("gil", seconds=5)["function"].startswith("render_report")
    gil = stalled_object(stage.daemon, unit="shop")
    assert (gil["name"], gil["reason"]) == ("GIL", "gil")
    assert gil["holders"][0]["function"].startswith("render_report") and gil["holders"][0]["share"] > 0.7, gil


@FULL
def test_gunicorn_that_starts_a_process_for_each_request(stage: Stage) -> None:
    shops.ask(stage, shops.gunicorn(stage, "--workers=2")[0] + "/invoice", 2)
    stage.expect("storm", r"gunicorn.* started date")


@FULL
def test_gunicorn_that_leaks_in_each_worker(stage: Stage) -> None:
    shops.ask(stage, shops.gunicorn(stage, "--workers=2")[0] + "/login", 2, 20)
    finding = stage.expect("leak", "gunicorn", "1 more", "source=live", seconds=25)
    assert "function" not in finding
    stage.daemon.text("alloc", "POST", pid=finding["follow"]["pid"], source="live", seconds=5)
    stage.watch(9)
    assert stage.why(finding["follow"]["pid"])["findings"][0]["function"].startswith("remember_session")


@FULL
def test_gunicorn_after_a_slower_release(stage: Stage) -> None:
    url, old = shops.gunicorn(stage, "-e", "RELEASE=1")
    shops.ask(stage, url, 2, 15)
    stage.watch(15)
    old.terminate()
    old.wait()
    shops.gunicorn(stage, "-e", "RELEASE=2", port=int(url.split(":")[2]))
    finding = stage.expect("regression", seconds=12, since=time.time(), on_host=False)
    assert finding["function"].startswith("price_cart") and abs(finding["line"] - line_of("wsgi_shop.py", "number % 7")) <= 1


def test_aiohttp_with_a_call_that_blocks(stage: Stage) -> None:
    url = shops.aiohttp(stage)
    shops.ask(stage, url, 2, 20)
    shops.ask(stage, url + "/convert", 1, 200)
    assert stage.expect("event_loop", "held up", seconds=6)["line"] == line_of("aiohttp_shop.py", "opener.open")


@FULL
def test_aiohttp_with_a_slow_backend(stage: Stage) -> None:
    shops.ask(stage, shops.aiohttp(stage) + "/stock", 16)
    stage.daemon.wait_for_tasks(150, unit="shop")
    stage.expect("downstream", "an answer over HTTP in check_stock", seconds=3)


@FULL
def test_a_jvm_with_a_contended_monitor(stage: Stage) -> None:
    shops.ask(stage, shops.jvm(stage) + "/catalog", 6)
    assert stage.expect("lock", r"Shop\$Catalog")["function"] == "Shop.reloadCatalog"


def test_a_jvm_in_a_deadlock(stage: Stage) -> None:
    url = shops.jvm(stage)
    stage.watch(1)
    shops.ask(stage, url + "/transfer", 2)
    finding = stage.expect("deadlock", "2 threads of java", seconds=5)
    assert finding["function"] == "Shop.transfer" and 0 <= finding["line"] - line_of("Shop.java", "accounts[1 - from]") <= 1


@FULL
def test_a_jvm_with_too_small_a_heap(stage: Stage) -> None:
    shops.ask(stage, shops.jvm(stage, "-Xmx64m", "-XX:+UseSerialGC") + "/export", 1)
    stage.expect("gc", "Shop.exportOrders")


@FULL
def test_node_that_hashes_on_its_loop(stage: Stage) -> None:
    url = shops.node(stage)
    shops.ask(stage, url, 2, 20)
    shops.ask(stage, url + "/login", 1, 500)
    stage.expect("event_loop", "^hashPassword")


@FULL
def test_node_that_waits_for_a_child_on_its_loop(stage: Stage) -> None:
    url = shops.node(stage)
    shops.ask(stage, url, 2, 20)
    shops.ask(stage, url + "/label", 1, 200)
    stage.expect("event_loop", "^printLabel held up")


def test_go_with_a_mutex_held_through_a_call(stage: Stage) -> None:
    shops.ask(stage, shops.go(stage) + "/book", 16)
    stage.daemon.wait_for_tasks(150, unit="shop")
    finding = stage.expect("lock", "goroutines", seconds=1)
    assert (finding["function"], finding["line"]) == ("main.bookOrder", line_of("shop.go", "ledger.Lock()"))


@FULL
def test_go_that_leaks_goroutines(stage: Stage) -> None:
    shops.ask(stage, shops.go(stage) + "/receipt", 2, 20)
    stage.daemon.wait_for_tasks(600, unit="shop")
    assert stage.expect("task_leak", "goroutines", seconds=6)["function"] == "main.sendReceipt"


@FULL
def test_go_with_a_costly_pattern(stage: Stage) -> None:
    shops.ask(stage, shops.go(stage) + "/coupon", 1)
    assert stage.expect("busy", re.escape("regexp.(*Regexp)"))["function"] == "main.checkCoupon"
