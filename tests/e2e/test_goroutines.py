"""Parked goroutines and pprof labels, on a stripped net/http service."""

import collections
import random
import re
import time
from typing import Mapping

import pytest

from harness.daemon import Daemon
from harness.folded import Folded
from harness.sandbox import Sandbox
from harness.services import get, go_program, go_service
from harness.waiting import wait_for

BUILDS: list[object] = [
    ("debian", "stripped"),
    *(
        pytest.param(*build.split(), marks=pytest.mark.full)
        for build in (
            "debian plain, debian external, 1.18 stripped, 1.21 pie, 1.23 stripped, 1.24 stripped, 1.26 stripped"
        ).split(", ")
    ),
]
WAITING = ("/lock=24", "/channel=12", "/select=6", "/sleep=8")
BLOCKING = ["main.updateLedger", "main.askWorker", "main.awaitTimeout"]
PLACES = [*BLOCKING, "main.nap", "main.idle", "backgroundRead"]


def by_place(text_profile: str) -> collections.Counter[str]:
    """Adds up one of Go's own profiles, whose records begin with their weight."""
    weights: collections.Counter[str] = collections.Counter()
    for weight, stack in re.findall(r"^(\d+) (?:\d+ )?@.*\n((?:#.*\n)+)", text_profile, re.M):
        weights.update({place: int(weight) for place in PLACES if f"{place}+" in stack})
    return weights


def shares(weights: Mapping[str, float], places: list[str]) -> dict[str, float]:
    return {place: weights[place] / sum(weights[other] for other in places) for place in places}


def our_weights(profile: Folded) -> dict[str, float]:
    return {place: profile.weight(re.escape(place) + ";") for place in PLACES}


@pytest.mark.parametrize(("version", "linking"), BUILDS)
def test_parked_time_agrees_with_gos_own_profiles(sandbox: Sandbox, daemon: Daemon, version: str, linking: str) -> None:
    service = go_service(sandbox, *WAITING, idle=30, program=go_program(version, linking))
    daemon.wait_for_weight(1, "main.updateLedger", kind="tasks")
    get(service.address, "/watch-blocking")
    began = f"{time.time():.3f}"
    counts: collections.Counter[str] = collections.Counter()

    def has_enough() -> bool:
        for _ in range(10):
            time.sleep(random.uniform(0, 0.05))
            counts.update(by_place(get(service.address, "/debug/pprof/goroutine?debug=1")))
        return daemon.folded(kind="tasks", weight="count", from_=began).total >= 3000

    wait_for(has_enough, "3,000 samples")
    blocked = by_place(get(service.address, "/debug/pprof/block?debug=1"))
    profile = daemon.folded(kind="tasks", from_=began)
    ours = our_weights(profile)
    # The block profile has no sleeps, such as that of the mutex's holder.
    ours_blocked = our_weights(daemon.folded(kind="tasks", from_=began, reason=["lock", "channel"]))
    print(shares(ours, PLACES), shares(counts, PLACES), shares(ours_blocked, BLOCKING), shares(blocked, BLOCKING), sep="\n")
    assert shares(ours, PLACES) == pytest.approx(shares(counts, PLACES), abs=0.05)
    assert shares(ours_blocked, BLOCKING) == pytest.approx(shares(blocked, BLOCKING), abs=0.05)

    assert profile.share(r"\[incomplete\]|\[unknown\]|goexit|gcBgMarkWorker|forcegchelper") == 0, profile
    assert profile.share(r"^[^;]+;created by main\.serve;", of=r"main\.idle;") == 1
    assert profile.share(r"^[^;]+;created by net/http\.\(\*Server\)\.Serve;", of=r"main\.nap;") == 1
    assert profile.share(r"^[^;]+;runtime\.main;main\.main;main\.serve;", of="Accept") == 1
    for reason, place in [
        ("lock", r"\(\*Mutex\)\.Lock"),
        ("channel", r"main\.(askWorker|awaitTimeout|idle);"),
        ("sleep", r"main\.nap;"),
        ("network", "backgroundRead;"),
    ]:
        until = {"from_": began, "to": f"{time.time() - 0.5:.3f}", "kind": "tasks"}
        assert daemon.folded(reason=reason, **until).weight(place) >= 0.99 * daemon.folded(**until).weight(place) > 0
    assert daemon.folded(kind="tasks", group="label:route").share("^[^;]+;/lock;", of="updateLedger") == 1


@pytest.mark.parametrize(("version", "linking"), BUILDS)
def test_cpu_is_split_among_three_routes(sandbox: Sandbox, daemon: Daemon, version: str, linking: str) -> None:
    go_service(sandbox, "/search,/cart,/health=1", program=go_program(version, linking))
    daemon.wait_for_weight(5, r"main\.burn", label="route=/cart")
    began = f"{time.time():.3f}"
    profile = daemon.wait_for_weight(5000, r"main\.burn", group="label:route", from_=began)
    split = {route: profile.share(f"^[^;]+;{route};", of=r"main\.burn") for route in ("/search", "/cart", "/health")}
    print(split)
    assert split == pytest.approx({"/search": 0.6, "/cart": 0.3, "/health": 0.1}, abs=0.03)
    assert sum(split.values()) > 0.999
    assert {"route", "method"} == {row["key"] for row in daemon.json("labels", from_=began)["labels"]}


def test_odd_labels_stay_text_within_bounds_and_a_collection_is_a_reason(sandbox: Sandbox, daemon: Daemon) -> None:
    go_service(sandbox, "/odd=1=20ms", "/collect=4=5ms")
    wait_for(lambda: {"a long", "b bytes"} <= {row["key"] for row in daemon.json("labels")["labels"]}, "the labels")
    answer = daemon.json("labels")
    values = {row["key"]: row["value"] for row in answer["labels"]}
    assert values["a long"] == "x" * 240 + "…"
    assert values["b bytes"] == "\ufffd<b>\ufffd;\n"
    assert "labels_capped" in str(answer["quality"])
    assert daemon.wait_for_weight(1, kind="tasks", reason="gc").share(r"runtime\.GC;") > 0.5


def test_many_goroutines_are_counted_for_the_cost_of_few(sandbox: Sandbox, daemon: Daemon) -> None:
    service = go_service(sandbox, idle=50_000)
    wait_for(lambda: daemon.folded(kind="tasks", from_="-1s").total > 45_000e6, "all of them to have started")
    began = time.time()
    daemon.wait_for_tasks(700, from_=f"{began:.3f}")
    ended = time.time()
    profile = daemon.folded(kind="tasks", from_=f"{began:.3f}", to=f"{ended:.3f}", pid=service.process.pid)
    assert profile.weight(r"main\.idle") / 1e6 / (ended - began) == pytest.approx(50_000, rel=0.02)
    assert daemon.json("status")["collector"]["tasks"]["samples"] <= 2 * 997 * (time.time() - daemon.started)


@pytest.mark.full
def test_a_few_busy_goroutines_among_many_idle_ones_are_measured_at_the_default_rate(sandbox: Sandbox) -> None:
    service = go_service(sandbox, *WAITING, idle=10_000)
    daemon = Daemon(sandbox, "--cpu-budget", 1)
    daemon.wait_for_weight(1, "main.updateLedger", kind="tasks")
    get(service.address, "/watch-blocking")
    began = time.time()
    for samples in (400, 800, 1200):
        daemon.wait_for_tasks(samples, from_=f"{began:.3f}", match="updateLedger|askWorker|awaitTimeout")
    blocked = by_place(get(service.address, "/debug/pprof/block?debug=1"))
    ours = our_weights(daemon.folded(kind="tasks", from_=f"{began:.3f}", reason=["lock", "channel"]))
    print(time.time() - began, ours, blocked)
    assert shares(ours, BLOCKING) == pytest.approx(shares(blocked, BLOCKING), abs=0.05)
    assert ours["main.idle"] / 1e6 / (time.time() - began) == pytest.approx(10_000, rel=0.02)


@pytest.mark.full
def test_a_process_that_leaves_the_scope_is_no_longer_read(sandbox: Sandbox) -> None:
    skipped = sandbox.child_cgroup("skipped")
    daemon = Daemon(sandbox, "--hz", 997, "--skip-cgroup", skipped)
    service = go_service(sandbox, "/sleep=2")
    daemon.wait_for_weight(1, r"main\.nap", kind="tasks")
    (skipped / "cgroup.procs").write_text(str(service.process.pid))
    wait_for(lambda: not daemon.json("status")["collector"]["tasks"]["processes"], "the process to be forgotten")


@pytest.mark.full
@pytest.mark.parametrize("part", ["tasks", "labels", "tasks,labels"])
def test_each_can_be_disabled(sandbox: Sandbox, part: str) -> None:
    daemon = Daemon(sandbox, "--hz", 997, "--disable", part)
    go_service(sandbox, "/health=1=2ms", "/sleep=2")
    if "tasks" not in part:
        daemon.wait_for_weight(1, r"main\.nap", kind="tasks")
    daemon.wait_for_weight(50 if part != "tasks,labels" else 2000, **({} if "labels" in part else {"label": "route=/health"}))
    assert bool(daemon.folded(kind="tasks").total) == ("tasks" not in part)
    assert any(daemon.json("labels", kind=kind)["labels"] for kind in ("cpu", "tasks")) == ("labels" not in part)
