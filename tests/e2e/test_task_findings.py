"""Findings on tasks and event loops name the function, and stay silent on what is only busy."""

import re
import subprocess
import time
from typing import Any

import pytest

from harness.daemon import Daemon
from harness.paths import workload_source
from harness.sandbox import Sandbox, Word
from harness.services import go_service
from harness.waiting import wait_for

PYTHON: list[Word] = ["/usr/bin/python3", workload_source("python_tasks.py")]
NODE: list[Word] = ["node", workload_source("node_loop.mjs")]
THREADS = "import threading, time\ndef wait_forever(): threading.Event().wait()\nwhile True:\n threading.Thread(target=wait_forever).start(); time.sleep(0.05)"
ON_UVLOOP = "import runpy, sys, uvloop; uvloop.install(); del sys.argv[0]; runpy.run_path(sys.argv[0])"


def findings(daemon: Daemon, process: "subprocess.Popen[str]", type_: str, **query: Any) -> list[Any]:
    return [found for found in daemon.json("findings", pid=process.pid, **query)["findings"] if found["type"] == type_]


def first(daemon: Daemon, process: "subprocess.Popen[str]", type_: str, words: str = "", **query: Any) -> Any:
    def look() -> Any:
        return next((found for found in findings(daemon, process, type_, **query) if re.search(words, found["text"])), None)

    found: Any = wait_for(look, f"{type_} with {words!r}")
    print(found["text"])
    return found


def test_what_only_grows_is_a_leak_and_a_queue_at_a_mutex_is_a_lock(sandbox: Sandbox, daemon: Daemon) -> None:
    leaking = go_service(sandbox, "/sleep=20", idle=200, leaks=100).process
    steady = go_service(sandbox, "/lock=16", "/channel=8", idle=2000).process
    script = sandbox.spawn_ready(*PYTHON, "leaking")
    threads = sandbox.spawn("/usr/bin/python3", "-c", THREADS)

    leak = first(daemon, leaking, "task_leak", "goroutines")
    assert leak["function"] == "main.forgotten" and leak["parameters"] == {"kind": "tasks"}
    numbers = re.search(r"from about (\d+) to (\d+) in ([\d.]+) s", leak["text"])
    assert numbers and (int(numbers[2]) - int(numbers[1])) / float(numbers[3]) == pytest.approx(100, rel=0.3)
    assert first(daemon, script, "task_leak", "asyncio tasks")["function"].startswith("park (")
    assert first(daemon, threads, "task_leak", "threads")["function"].startswith("wait_forever (")
    assert first(daemon, steady, "lock", "goroutines")["function"] == "main.updateLedger"
    assert len(findings(daemon, leaking, "task_leak")) == 1 and not findings(daemon, steady, "task_leak")
    assert not any("goroutines" in found["text"] for found in findings(daemon, leaking, "lock"))


@pytest.mark.parametrize(
    ("command", "how"),
    [
        ([*NODE, "renderReport"], "on the CPU"),
        pytest.param([*PYTHON, "held", "call_blocking_client"], "in a call that blocks", marks=pytest.mark.full),
        pytest.param([*NODE, "readSynchronously"], "in a call that blocks", marks=pytest.mark.full),
        pytest.param([*PYTHON, "held", "resize_image"], "on the CPU", marks=pytest.mark.full),
        pytest.param([PYTHON[0], "-c", ON_UVLOOP, PYTHON[1], "held", "resize_image"], "on the CPU", marks=pytest.mark.full),
    ],
)
def test_a_loop_that_is_held_up_names_the_function_and_the_time(sandbox: Sandbox, command: list[Word], how: str) -> None:
    daemon = Daemon(sandbox)
    process = sandbox.spawn_ready("nice", "-n", "-10", *command)
    # The first hold may have begun before the runtime was known, and the last may not be over.
    found = first(daemon, process, "event_loop", r"happened ([4-9]|\d\d+) times")
    assert re.match(rf"{command[-1]}\b", found["function"]) and how in found["text"]
    assert ("held up" in found["text"]) == (how == "in a call that blocks")
    # A busy machine stretches a call, so the bound is the workload's own clock.
    answered, ended, longest_ms = time.time(), 0.0, 0.0
    while ended < answered:
        assert process.stdout
        began, ended = map(float, process.stdout.readline().split())
        longest_ms = max(longest_ms, 1000 * (ended - began))
    longest = re.search(r"for up to ([\d.]+) (m?s)", found["text"])
    assert longest and 350 < float(longest[1]) * (1 if longest[2] == "ms" else 1000) < longest_ms + 100


@pytest.mark.full
def test_steps_that_yield_are_not_said_to_hold_the_loop(sandbox: Sandbox, daemon: Daemon) -> None:
    process = sandbox.spawn_ready(*NODE, "step")
    first(daemon, process, "event_loop", "busy .* cannot tell")
    assert not any("held up" in found["text"] for found in findings(daemon, process, "event_loop"))


@pytest.mark.full
def test_tasks_under_one_gather_are_told_apart(sandbox: Sandbox, daemon: Daemon) -> None:
    process = sandbox.spawn_ready(*PYTHON, "gathered")
    for name in ("resize_image", "second_half"):
        first(daemon, process, "event_loop", rf"^{name} .* happened ([4-9]|\d\d+) times")
    assert not any(found["function"].startswith("gathered") for found in findings(daemon, process, "event_loop"))


@pytest.mark.full
def test_a_ramp_is_a_doubt_that_ends_when_it_levels_off(sandbox: Sandbox, daemon: Daemon) -> None:
    process = sandbox.spawn_ready(*PYTHON, "expiring")
    assert "too short to tell" in first(daemon, process, "task_leak")["text"]
    daemon.wait_for_tasks(700, pid=process.pid)
    wait_for(lambda: not findings(daemon, process, "task_leak"), "the end of the finding")


@pytest.mark.full
def test_idle_consumers_do_not_contend_for_their_lock(sandbox: Sandbox, daemon: Daemon) -> None:
    process = sandbox.spawn_ready(*PYTHON, "locking")
    first(daemon, process, "lock", "in contend")
    assert not any("in consume" in found["text"] for found in findings(daemon, process, "lock"))


@pytest.mark.full
@pytest.mark.parametrize("command", [NODE, [*PYTHON, "running"]])
def test_a_loop_that_is_busy_with_brief_callbacks_is_not_held_up(sandbox: Sandbox, command: list[Word]) -> None:
    daemon = Daemon(sandbox)
    process = sandbox.spawn_ready(*command)
    daemon.wait_for_weight(50, "spin")
    began = f"{time.time():.3f}"
    daemon.wait_for_weight(1000, from_=began)
    assert not findings(daemon, process, "event_loop", from_=began)


@pytest.mark.full
def test_an_answer_without_tasks_says_why(sandbox: Sandbox, daemon: Daemon) -> None:
    java = sandbox.spawn("java", workload_source("java/Brief.java"), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def notes() -> str:
        return " ".join(daemon.json("functions", kind="tasks", pid=java.pid)["quality"]["notes"])

    wait_for(lambda: "virtual threads" in notes(), "the note on a JVM")
