"""asyncio tasks: their chains of awaits, under the tasks that await them."""

import json
import time

import pytest

from harness.daemon import Daemon
from harness.folded import Folded
from harness.paths import workload_source
from harness.runtimes import conda_prefix
from harness.sandbox import Sandbox, Word
from harness.services import get

DEBIAN = "/usr/bin/python3"
SCRIPT = workload_source("python_tasks.py")
SERVICE = workload_source("aiohttp_service.py")
VERSIONS: list[object] = [
    "debian",
    "3.15",
    *(pytest.param(version, marks=pytest.mark.full) for version in ("3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t")),
]
WAYS = ["await", "second_callback", "gather", "two_gathers", "group", "wait", "wait_for", "shield", "generator"]


def interpreter(version: str) -> Word:
    package = f"python-freethreading={version[:-1]}" if version.endswith("t") else f"python={version}"
    return DEBIAN if version == "debian" else conda_prefix(package) / "bin" / "python3"


def past_millisecond() -> float:
    return round(time.time() - 0.002, 3)


def chain(*names: str) -> str:
    """The script's functions in this order, with only asyncio's and its generator's between them."""
    between = r"(?:(?:[^;]*/asyncio/[^;]*|rows [^;]*);)*"
    return ";" + between.join(rf"{name} \([^;]*(?:;|$)" for name in names)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_parked_task_is_under_the_task_that_awaits_it(sandbox: Sandbox, daemon: Daemon, version: str) -> None:
    sandbox.spawn_ready(interpreter(version), SCRIPT, "parked")
    daemon.wait_for_weight(1, "on_socket.*StreamReader", kind="tasks")
    # The range is in whole milliseconds, and has rounds on both sides of it.
    daemon.wait_for_tasks(1, from_=f"{past_millisecond():.3f}")
    began = past_millisecond()
    daemon.wait_for_tasks(60, from_=f"{began:.3f}")
    ended = past_millisecond()
    daemon.wait_for_tasks(1, from_=f"{ended:.3f}")
    span = {"kind": "tasks", "from_": f"{began:.3f}", "to": f"{ended:.3f}"}
    profile = daemon.folded(**span)
    for way in WAYS:
        weight = profile.weight("^[^;]+" + chain("parked", f"by_{way}", "child", "park", "sleep"))
        assert weight / 1e6 == pytest.approx(ended - began, abs=0.005), (way, profile.only("child"))
    for reason, name in [("lock", "on_lock"), ("channel", "on_queue"), ("network", "on_socket"), ("sleep", "park")]:
        assert daemon.folded(reason=reason, **span).share(chain(name)) == 1


@pytest.mark.parametrize("version", ["debian", pytest.param("3.15", marks=pytest.mark.full), *VERSIONS[2:]])
def test_a_running_task_has_its_awaiters(sandbox: Sandbox, daemon: Daemon, version: str) -> None:
    sandbox.spawn_ready(interpreter(version), SCRIPT, "running")
    profile = daemon.settled(700, chain("running", "by_gather", "child"))
    for way in WAYS:
        assert profile.weight(chain("running", f"by_{way}", "child", "compute")), (way, profile.only("compute"))
    assert profile.share(r"Handle\._run .*" + chain("running", r"by_\w+", "child", "compute"), of=chain("compute")) > 0.99


@pytest.mark.full
@pytest.mark.parametrize("version", ["debian", "3.15"])
def test_a_task_whose_future_is_done_is_not_parked(sandbox: Sandbox, daemon: Daemon, version: str) -> None:
    """Of 20 tasks that take turns, one runs, and half of the others have been woken."""
    sandbox.spawn_ready(interpreter(version), SCRIPT, "ready")
    daemon.wait_for_tasks(200)
    profile = daemon.folded(kind="tasks")
    turning = profile.weight("take_turn")
    assert 4 < turning / (profile.total - turning) < 15


@pytest.mark.parametrize("loop", ["uvloop", pytest.param("asyncio", marks=pytest.mark.full)])
def test_parked_time_agrees_with_the_clock_of_an_aiohttp_service(sandbox: Sandbox, daemon: Daemon, loop: str) -> None:
    server = sandbox.spawn(DEBIAN, SERVICE, loop)
    assert server.stdout
    port = server.stdout.readline().strip()
    sandbox.spawn_outside(DEBIAN, SERVICE, port)
    daemon.wait_for_weight(1e6, "update_ledger", kind="tasks")
    before, began = json.loads(get(f"127.0.0.1:{port}", "/clock")), f"{time.time():.3f}"
    daemon.wait_for_tasks(1500, from_=began)
    after, ended = json.loads(get(f"127.0.0.1:{port}", "/clock")), f"{time.time():.3f}"
    profile = daemon.folded(kind="tasks", from_=began, to=ended)
    theirs = {name: after[name] - before.get(name, 0) for name in after}
    ours = {name: profile.weight(chain(name)) / 1e6 for name in theirs}
    print(ours, theirs, sep="\n")
    assert len(theirs) == 3
    for name in theirs:
        assert ours[name] / sum(ours.values()) == pytest.approx(theirs[name] / sum(theirs.values()), abs=0.05)
    assert sum(ours.values()) == pytest.approx(sum(theirs.values()), rel=0.1)
    assert profile.share(r"RequestHandler\._handle_request.*" + chain("search", "ask_shard"), of="ask_shard") > 0.98


@pytest.mark.full
@pytest.mark.parametrize("version", ["debian", "3.13", "3.14"])
def test_brief_tasks_among_many_are_not_missed(sandbox: Sandbox, daemon: Daemon, version: str) -> None:
    sandbox.spawn_ready(interpreter(version), SCRIPT, "crowd", 400)
    daemon.wait_for_weight(1, "blink", kind="tasks")
    began = time.time()
    for samples in (5000, 10_000, 15_000):
        daemon.wait_for_tasks(samples, from_=f"{began:.3f}")
    ended = time.time()
    profile: Folded = daemon.folded(kind="tasks", from_=f"{began:.3f}", to=f"{ended:.3f}")
    tasks = {name: profile.weight(chain(name)) / 1e6 / (ended - began) for name in ("park", "blink")}
    print(tasks, daemon.json("status")["collector"]["tasks"])
    assert tasks["park"] == pytest.approx(400, rel=0.03)
    assert tasks["blink"] == pytest.approx(20, rel=0.2)
