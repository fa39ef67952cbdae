"""Ten incidents that were staged after the rules had been written. docs/why.md says how they fared at the first try."""

import signal

import pytest

from harness import shops
from harness.stage import Stage

pytestmark = pytest.mark.full


def test_redis_that_was_stopped(stage: Stage) -> None:
    redis = shops.Redis(stage)
    redis.repeat(0.01, "incr", "visits")
    stage.watch(2)
    redis.process.send_signal(signal.SIGSTOP)
    stage.expect("stopped", "redis-server", "stopped", seconds=13)


def test_postgres_that_sorts_on_disk(stage: Stage) -> None:
    shops.Postgres(stage, "work_mem=64kB").load(script="SELECT filler, aid FROM pgbench_accounts ORDER BY hashint4(aid) OFFSET 99999;\n")
    stage.expect("busy", "tuplesort")


def test_gunicorn_with_too_small_a_pool(stage: Stage) -> None:
    shops.ask(stage, shops.gunicorn(stage, "--threads=8", "-e", f"PEER={shops.peer(stage)}")[0] + "/pooled", 8)
    stage.expect("stall", "borrow_connection")


def test_gunicorn_with_a_call_for_each_item(stage: Stage) -> None:
    peer = shops.peer(stage)
    shops.ask(stage, shops.gunicorn(stage, "--workers=2", "-e", f"PEER={peer}")[0] + "/items", 4)
    stage.expect("downstream", "load_each_item", peer.removeprefix("http://"))


def test_gunicorn_with_one_lock_file_for_all_sessions(stage: Stage) -> None:
    shops.ask(stage, shops.gunicorn(stage, "--workers=4")[0] + "/session", 4)
    stage.expect("lock", r"sessions\.lock", "save_session")


def test_gunicorn_that_restarts_its_worker_after_each_request(stage: Stage) -> None:
    shops.ask(stage, shops.gunicorn(stage, "--max-requests=1")[0], 1)
    stage.expect("storm", r"gunicorn.* started gunicorn")


def test_a_jvm_with_too_few_permits(stage: Stage) -> None:
    shops.ask(stage, shops.jvm(stage) + "/invoice", 8)
    stage.expect("stall", "Shop.takeLicence")


def test_node_with_a_pattern_that_backtracks(stage: Stage) -> None:
    url = shops.node(stage)
    shops.ask(stage, url, 2, 20)
    shops.ask(stage, url + "/signup", 1, 500)
    stage.expect("event_loop", "validateEmail")


def test_node_with_a_slow_backend(stage: Stage) -> None:
    peer = shops.peer(stage)
    shops.ask(stage, shops.node(stage, peer) + "/stock", 16)
    stage.expect("downstream", peer.removeprefix("http://"), seconds=20)


def test_go_whose_cache_fills_its_memory_limit(stage: Stage) -> None:
    shops.ask(stage, shops.go(stage, "CACHED_ITEMS=1000000", "GOMEMLIMIT=48MiB"), 2, 5)
    stage.expect("gc", "Garbage collection")
