"""While the collector is stopped, starved or cannot write, every window is right or says what it lacks."""

import bisect
import json
import math
import os
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator, Optional

import jsonschema  # type: ignore[import]
import pytest

from harness.daemon import Daemon, pilotlight
from harness.disks import fill_up, freezable_disk, frozen, small_disk
from harness.paths import ROOT, workload
from harness.sandbox import Sandbox, cgroup_mount
from harness.waiting import wait_for

HZ = 251  # the highest rate that has the smallest ring, which deep stacks fill in two seconds
SLEEPER = "import time\nwhile True: time.sleep(0.3)"
VIEWS = ["functions", "timeline", "heatmap", "processes", "scheduler", "tenancy", "wakers", "contenders", "blocked", "findings"]
OPENAPI = json.loads((ROOT / "schema/openapi.json").read_text())
QUALITY = jsonschema.Draft202012Validator({"$ref": "#/components/schemas/Quality", "components": OPENAPI["components"]})


class CpuLog:
    """A process's CPU time at any moment, from the kernel's own accounting."""

    def __init__(self, sandbox: Sandbox, pid: int) -> None:
        self._path = Path(f"/proc/{pid}/schedstat")
        self._readings = [self._read()]
        self._done = threading.Event()
        thread = threading.Thread(target=self._follow)
        thread.start()
        sandbox.callback(thread.join)
        sandbox.callback(self._done.set)

    def _read(self) -> tuple[float, float]:
        return time.time(), int(self._path.read_text().split()[0]) / 1e9

    def _follow(self) -> None:
        while not self._done.wait(0.05):
            self._readings.append(self._read())

    def bounds(self, start: float, end: float) -> tuple[float, float]:
        """The least and the most seconds that it can have run between two times."""

        def around(moment: float) -> tuple[float, float]:
            after = bisect.bisect(self._readings, (moment, 0.0))
            return self._readings[max(after - 1, 0)][1], self._readings[min(after, len(self._readings) - 1)][1]

        return around(end)[0] - around(start)[1], around(end)[1] - around(start)[0]


@dataclass
class Scene:
    sandbox: Sandbox
    daemon: Daemon
    spinner: int
    sleeper: int
    cpu: CpuLog
    bucket: int


def is_clean(quality: Any) -> bool:
    QUALITY.validate(quality)
    return not (quality["lost"] or quality["gaps"] or quality.get("pending"))


def check_window(scene: Scene, start: int, end: int) -> Any:
    """Compares the window's answers with the truth, and returns the quality of its CPU samples."""
    window: dict[str, Any] = {"from_": start, "to": end}
    answers = {view: scene.daemon.json(view, **window) for view in VIEWS}
    clean = {view for view, answer in answers.items() if is_clean(answer["quality"])}
    least, most = scene.cpu.bounds(start, end)
    quality = answers["functions"]["quality"]
    where = f"{start} to {end}: {quality}"

    sampled = scene.daemon.folded(pid=scene.spinner, **window).total
    noise = 4 * math.sqrt(most * HZ) + 0.1 * most * HZ + 5
    assert sampled <= most * HZ + noise, where
    if not quality["gaps"]:
        # A loss is the size that the answer states: neither hidden, nor blamed on a whole window.
        missing = sum(loss["count"] for loss in quality.get("losses", []))
        assert least * HZ - noise <= sampled + missing <= most * HZ + noise, where
        assert bool(missing) == ("functions" not in clean), where
    for view in ("timeline", "heatmap"):
        assert answers[view]["quality"]["lost"] == quality["lost"], where
    if "scheduler" in clean:
        threads = {thread["pid"]: thread for thread in answers["scheduler"]["threads"]}
        # Counters are exact by the bucket, and spread evenly within one.
        if start % scene.bucket == 0:
            assert least - 0.2 <= threads[scene.spinner]["on_cpu_ns"] / 1e9 <= most + 0.2, where
        states = ("on_cpu_ns", "runnable_ns", "sleeping_ns", "uninterruptible_ns")
        assert sum(threads[scene.sleeper][state] for state in states) / 1e9 == pytest.approx(end - start, abs=0.1), where
    waits = scene.daemon.json("functions", kind="offcpu", pid=scene.sleeper, **window)
    if is_clean(waits["quality"]):
        assert waits["total"] / 1e9 == pytest.approx(end - start, abs=0.5), f"{start} to {end}: {waits}"
    for view, rows in ("processes", "processes"), ("tenancy", "threads"), ("wakers", "wakers"):
        assert view not in clean or answers[view][rows], f"{view} is empty and clean from {where}"
    return quality


@contextmanager
def stopped(scene: Scene) -> Iterator[None]:
    scene.daemon.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        scene.daemon.process.send_signal(signal.SIGCONT)


@contextmanager
def starved(scene: Scene) -> Iterator[None]:
    """The collector gets a thousandth of a CPU."""
    v1 = cgroup_mount("cgroup", "cpu")
    cgroup = scene.sandbox.enter_context(Sandbox()).limited_cgroup(1)
    if v1:
        (cgroup / "cpu.cfs_period_us").write_text("1000000")
    else:
        (cgroup / "cpu.max").write_text("1000 1000000")
    name = ":cpu" if v1 else "0:"
    (home,) = (line.split(":")[2] for line in Path("/proc/self/cgroup").read_text().splitlines() if f"{name}:" in line.replace(",", ":"))
    (cgroup / "cgroup.procs").write_text(str(scene.daemon.process.pid))
    try:
        yield
    finally:
        Path(f"{v1 or cgroup_mount()}{home}/cgroup.procs").write_text(str(scene.daemon.process.pid))


@contextmanager
def disk_filled(scene: Scene) -> Iterator[None]:
    fill_up(scene.daemon.db.parent / "ballast")
    wait_for(lambda: "disk is full" in scene.daemon.log(), "a write to fail")
    yield
    (scene.daemon.db.parent / "ballast").unlink()


@dataclass
class Incident:
    during: Callable[[Scene], ContextManager[None]]
    logged: str
    disk: Optional[Callable[[Sandbox], Path]] = None
    fills_rings: bool = True


INCIDENTS = {
    "stopped": Incident(stopped, "stopped by a signal"),
    "frozen disk": Incident(lambda scene: frozen(scene.daemon.db.parent), "disk is slow or frozen", freezable_disk, fills_rings=False),
    "full disk": Incident(disk_filled, "disk is full", lambda sandbox: small_disk(sandbox, "16m"), fills_rings=False),
    "starved": Incident(starved, "the collector fell behind"),
}


def play(sandbox: Sandbox, incident: Incident, bucket: int, seconds: int, window: int) -> None:
    db = incident.disk(sandbox) / "profiles.db" if incident.disk else None
    daemon = Daemon(sandbox, "--hz", HZ, "--bucket", f"{bucket}s", db=db)
    spinner = sandbox.spawn(workload("shapes"), "deep", 600).pid
    scene = Scene(sandbox, daemon, spinner, sandbox.spawn("/usr/bin/python3", "-c", SLEEPER).pid, CpuLog(sandbox, spinner), bucket)
    daemon.settled(20, ";leaf")
    first = math.ceil(time.time() / bucket) * bucket
    wait_for(lambda: time.time() > first + window)

    with incident.during(scene):
        began = time.time()
        wait_for(lambda: time.time() > began + 3)
        asked = pilotlight("query", "--url", daemon.url, "--token-file", daemon.token_path, "--from", "-1s")
        assert "the collector has not yet written the last" in asked.stderr, asked
        gaps = daemon.json("scheduler", from_="-1s")["quality"]["gaps"]
        assert [gap["reason"] for gap in gaps] == ["behind"]
        assert "100.0% of the range not collected or not yet written" in daemon.text("profile", from_="-1s", format="svg")
        wait_for(lambda: time.time() > began + seconds)
        if incident.fills_rings:
            wait_for(lambda: scene.cpu.bounds(began + bucket, time.time())[0] > 3, "the ring to fill")
    wait_for(lambda: not daemon.json("functions", from_="-1s")["quality"]["gaps"], "the collector to catch up")
    last = math.ceil(time.time()) + window + 1
    wait_for(lambda: daemon.json("status")["store"]["watermark"] >= last, "the range to be sealed")

    qualities = [check_window(scene, start, start + window) for start in range(first, last - window + 1, window // 2)]
    assert is_clean(qualities[0]) and is_clean(check_window(scene, last - window, last))
    assert incident.logged in daemon.log()
    if incident.fills_rings:
        assert max(quality["lost"] for quality in qualities) > 0.5
        assert "cpu_ring_full" in daemon.log()
        whole = daemon.json("timeline", from_=first, to=last)["quality"]
        assert began < whole["lossy"][0]["from"] < whole["lossy"][-1]["to"] <= last - window
    elif incident.disk is freezable_disk:
        assert all(is_clean(quality) for quality in qualities)
        assert daemon.json("status")["collector"]["stacks"]["gave_up_waiting"] == 0
    elif seconds > 45:
        assert any(gap["reason"] == "write_failed" for quality in qualities for gap in quality["gaps"])


@pytest.mark.parametrize("name", ["stopped", pytest.param("full disk", marks=pytest.mark.full)])
def test_a_short_incident(sandbox: Sandbox, name: str) -> None:
    play(sandbox, INCIDENTS[name], bucket=1, seconds=5, window=4)


@pytest.mark.full
@pytest.mark.parametrize("name", INCIDENTS)
def test_an_incident_of_a_minute_with_default_buckets(sandbox: Sandbox, name: str) -> None:
    play(sandbox, INCIDENTS[name], bucket=10, seconds=70, window=10)


def test_a_crowd_that_exits_at_once_costs_each_view_its_own_records(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox)
    crowd = sandbox.spawn_ready(workload("crowd"), 10000, stdin=subprocess.PIPE)
    wait_for(lambda: daemon.json("blocked", from_="-1s", limit=1)["omitted"] >= 10000, "their stacks")
    before = daemon.json("status")["collector"]["losses"]
    start = math.ceil(time.time())  # losses are dated to the second
    wait_for(lambda: time.time() > start)
    # Stopped, it surely loses what a busy host makes it lose.
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        crowd.communicate("")
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    quality = {view: daemon.json(view, from_=start)["quality"] for view in ("functions", "wakers", "scheduler")}
    after = daemon.json("status")["collector"]["losses"]

    for view, name in ("wakers", "waker_ring_full"), ("scheduler", "thread_report_ring_full"):
        counts = {loss["name"]: loss["count"] for loss in quality[view]["losses"]}
        assert counts[name] == after[name] - before[name] > 1000
        assert quality[view]["lost"] > 0.1
    assert all("cpu" in loss["name"] for loss in quality["functions"].get("losses", []))
    later = math.ceil(time.time())
    wait_for(lambda: time.time() > later + 1)
    assert daemon.json("scheduler", from_=later)["threads"] == []


def test_a_disk_under_min_free_keeps_the_newest_history_and_says_so(sandbox: Sandbox) -> None:
    disk = small_disk(sandbox, "400m")
    daemon = Daemon(sandbox, "--hz", 997, db=disk / "profiles.db")
    sandbox.spawn(workload("branches"), 300, 600000)
    wait_for(lambda: daemon.json("status")["store"]["size_bytes"] > 5 << 20 and daemon.folded().total, "the store to grow")
    past = {"to": math.floor(daemon.json("status")["store"]["watermark"])}
    before = daemon.folded(**past)
    assert before.total and daemon.json("status")["problems"] == []

    with (disk / "ballast").open("wb") as ballast:
        os.posix_fallocate(ballast.fileno(), 0, 200 << 20)
    wait_for(lambda: any("short of space" in problem for problem in daemon.json("status")["problems"]), "the problem")
    daemon.wait_for_weight(500, from_=f"{time.time():.3f}")
    assert daemon.folded(**past).stacks == before.stacks
    (disk / "ballast").unlink()
    wait_for(lambda: "has room again" in daemon.log(), "the problem to end")
    assert "short of space" in daemon.log()


@pytest.mark.full
def test_a_flood_of_new_stacks_spares_the_past(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--hz", 997, "--max-size", "4MiB")
    sandbox.run(workload("spinner_a"), 1000)
    before = daemon.wait_for_weight(500, "spin_in_a", comm="spinner_a")
    start = f"{time.time():.3f}"
    # Thinning begins at half of the limit, after about 28,000 of these stacks.
    sandbox.run(workload("branches"), 30, 50000)
    answer = daemon.json("functions", from_=start, comm="branches")
    assert answer["quality"]["thinned"] > 0.2 and answer["quality"]["lost"] == 0
    assert answer["quality"]["samples"] == pytest.approx(50 * 997, rel=0.1)
    assert daemon.folded(comm="spinner_a").total >= before.total
    status = daemon.json("status")
    assert status["store"]["dropped_records"] == 0 and "new stacks come faster" in status["problems"][-1]


def test_a_restart_ends_the_dead_and_keeps_an_orphans_parent(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox)
    doomed = sandbox.spawn("sleep", 600)
    parent = sandbox.spawn("sh", "-c", "tail -f /dev/null & wait")

    def listed(daemon: Daemon) -> dict[str, Any]:
        return {process["name"]: process for process in daemon.json("processes", from_="-10m")["processes"]}

    wait_for(lambda: {"sleep", "tail"} <= set(listed(daemon)), "the processes")
    started = listed(daemon)["tail"]["started"]
    daemon.stop()
    stopped_at = time.time()
    for process in doomed, parent:
        process.kill()
        process.wait()
    processes = listed(Daemon(sandbox))
    assert stopped_at - 5 < processes["sleep"]["exited"] <= stopped_at
    orphan = processes["tail"]
    assert (orphan["parent_pid"], orphan["parent_name"], orphan["started"], orphan["exited"]) == (parent.pid, "sh", started, None)


def test_a_stopped_daemons_store_shows_who_was_blocked_at_its_end(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox)
    sleeper = sandbox.spawn("sleep", 600)
    wait_for(lambda: daemon.json("blocked")["threads"], "its stack")
    daemon.stop()
    blocked = json.loads(pilotlight("query", "blocked", "--db", daemon.db).stdout)
    assert [thread["pid"] for thread in blocked["threads"]] == [sleeper.pid]
