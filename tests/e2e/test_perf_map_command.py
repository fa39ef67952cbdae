"""`pilotlight perf-map` writes the file from which perf names a JVM's code."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness.daemon import pilotlight
from harness.java import container, line_of, only_child, start_java, versions
from harness.paths import PILOTLIGHT
from harness.sandbox import Sandbox
from harness.waiting import PATIENCE_SECONDS, wait_for

USER = 4242


class Contained:
    """A JVM that is PID 1 to itself, and whose /tmp goes when it does."""

    def __init__(self, sandbox: Sandbox, version: int, *arguments: str) -> None:
        self.process = start_java(sandbox, version, *arguments, prefix=container(USER))
        self.pid = only_child(self.process)
        self.map = Path(f"/proc/{self.pid}/root/tmp/perf-1.map")

    def names(self, *words: str) -> list[str]:
        result = pilotlight("perf-map", self.pid, *words)
        assert (result.returncode, result.stderr) == (0, "")
        return [line.split(" ", 2)[2] for line in self.map.read_text().splitlines()]


@pytest.mark.parametrize("version", versions(17, 25))
def test_names_follow_perf_map_agent(sandbox: Sandbox, version: int) -> None:
    jvm = Contained(sandbox, version, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", "Split")
    wait_for(lambda: "LSplit;::step in LSplit;::sixty" in jvm.names("unfold"), "step to be inlined")
    assert {"LSplit;::sixty", "Interpreter", "call_stub"} <= set(jvm.names())
    for words, name in {
        "msig": "LSplit;::sixty(JI)J",
        "sourcepos": f"LSplit;::sixty(Split.java:{line_of('Split.java', 'sixty')})",
        "cleanclass": "Split::sixty",
        "unfoldall": "LSplit;::sixty->LSplit;::step",
        "unfoldall,cleanclass,use_semicolon_unfold_delimiter": "Split::sixty;Split::step",
        "--unfoldall --annotate_java_frames": "LSplit;::sixty_[j]->LSplit;::step_[i]",
        "unfoldsimple,annotate_java_frames": "LSplit;::step_[i]",
    }.items():
        assert name in jvm.names(*words.split()), words
    assert any(name.startswith("java.lang.") and "/" not in name for name in jvm.names("dottedclass"))

    jvm.names("unfoldall")
    ranges = sorted([int(word, 16) for word in line.split()[:2]] for line in jvm.map.read_text().splitlines())
    assert all(start + size <= following for (start, size), (following, _) in zip(ranges, ranges[1:]))
    assert (jvm.map.stat().st_uid, jvm.map.stat().st_gid) == (USER, USER)


def test_perf_report_names_the_hot_methods(sandbox: Sandbox) -> None:
    process = start_java(sandbox, 17, "Split")
    sandbox.callback(Path(f"/tmp/perf-{process.pid}.map").unlink, missing_ok=True)
    data = sandbox.directory / "perf.data"

    def named_share() -> float:
        sandbox.run("perf", "record", "-qNB", "-e", "cpu-clock", "-F", 997, "-p", process.pid, "-o", data, "sleep", 1)
        assert pilotlight("perf-map", process.pid, "cleanclass").returncode == 0
        report = sandbox.run("perf", "report", "-i", data, "--stdio", "--sort", "symbol")
        return sum(map(float, re.findall(r"([\d.]+)%\s+\[\.\] Split::", report)))

    wait_for(lambda: named_share() > 95, "perf to find 95% of samples in Split's methods")


def test_live_follows_new_code_and_ends_with_the_jvm(sandbox: Sandbox) -> None:
    jvm = Contained(sandbox, 17, "Churn", "50")
    live = sandbox.spawn_outside(PILOTLIGHT, "perf-map", jvm.pid, "--live", "--interval", "100ms")

    def newest() -> int:
        return max(map(int, re.findall(r"Throwaway(\d+)", jvm.map.read_text())), default=0) if jvm.map.exists() else 0

    first = wait_for(newest, "the first map")
    wait_for(lambda: newest() > first + 10, "the map to gain newer classes")
    os.kill(jvm.pid, signal.SIGKILL)
    assert live.wait(PATIENCE_SECONDS) == 0


@pytest.mark.parametrize("symbolic", [True, False])
def test_a_link_in_the_maps_place_is_replaced_and_not_followed(sandbox: Sandbox, symbolic: bool) -> None:
    jvm = Contained(sandbox, 17, "Blocked")
    victim = jvm.map.with_name("victim")
    victim.write_text("precious")
    if symbolic:
        jvm.map.symlink_to("victim")
    else:
        jvm.map.hardlink_to(victim)
    os.chown(jvm.map, USER, USER, follow_symlinks=False)
    assert "Interpreter" in jvm.names()
    assert victim.read_text() == "precious"


def test_another_users_file_is_left_alone(sandbox: Sandbox) -> None:
    jvm = Contained(sandbox, 17, "Blocked")
    jvm.map.write_text("root's")
    result = pilotlight("perf-map", jvm.pid)
    assert result.returncode == 1 and f"/tmp/perf-1.map as user {USER}" in result.stderr
    assert jvm.map.read_text() == "root's"
    assert not list(jvm.map.parent.glob(".perf*"))


def test_mistakes_are_explained(sandbox: Sandbox) -> None:
    sleeper = sandbox.spawn("sleep", 1000)
    mistakes: list[tuple[list[str], int, str]] = [
        ([], 2, "process ID"),
        (["java"], 2, "process ID"),
        ([str(sleeper.pid), "unfold,unflod"], 2, '"unflod" is not an option'),
        ([str(sleeper.pid)], 1, "not a JVM"),
        (["2147483647"], 1, "no such process"),
    ]
    for arguments, status, words in mistakes:
        result = pilotlight("perf-map", *arguments)
        assert result.returncode == status and words in result.stderr, result.stderr
