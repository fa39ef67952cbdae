"""The one slow request: `stalls`, `trace` and `tid`, against a server that times its own stall."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

import pytest
from pytest import approx

from harness.crew import settle, view
from harness.daemon import Daemon, pilotlight
from harness.java import start_java
from harness.paths import ROOT, SHARED, workload
from harness.sandbox import Sandbox
from harness.waiting import wait_for

PERFETTO_SCHEMA = SHARED / "perfetto" / "perfetto_trace.proto"


@dataclass
class Incident:
    sandbox: Sandbox
    daemon: Daemon
    stall: dict[str, int]  # as the worker measured it


@pytest.fixture(scope="module")
def incident() -> Iterator[Incident]:
    """One 300 ms flock among a thousand quick requests, at the default rate and bucket."""
    if os.geteuid() != 0:
        pytest.skip("profiling needs root")
    with Sandbox() as sandbox:
        daemon = Daemon(sandbox, "--bucket", "10s")
        stall = json.loads(sandbox.run(workload("requests"), "flock", 1000, 300))
        settle(daemon)
        yield Incident(sandbox, daemon, stall)


def test_the_one_slow_flock_is_the_first_stall(incident: Incident) -> None:
    first = view(incident.daemon, "stalls")["stalls"][0]
    assert (first["tid"], first["reason"], first["function"]) == (incident.stall["tid"], "lock", "save_order")
    assert first["wait_ns"] == approx(incident.stall["wait_ns"], rel=0.1)
    assert first["from"] == approx(incident.stall["from_ns"] / 1e9, abs=0.03)
    assert first["object"].endswith("orders.lock")
    assert (first["waker"]["name"], first["waker"]["function"]) == ("compactor", "compact_orders")
    assert view(incident.daemon, "stalls", hide_idle=0)["stalls"][0]["idle"], "the pool's waits for work are longer"

    text = pilotlight("query", "stalls", "--db", incident.daemon.db, "--format", "text", check=True).stdout
    assert re.search(r"WAITED.*\n *\d+ ms .* lock .* worker .*orders\.lock\n.*save_order.*\n.*compactor", text), text


@pytest.mark.full
def test_no_stall_hides_among_waits_for_work_that_are_nearly_as_long(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--bucket", "10s")
    own = [json.loads(line) for line in sandbox.run(workload("requests"), "light", 20, 300).splitlines()]
    settle(daemon)
    listed = view(daemon, "stalls", match="save_order", min_wait="150ms")["stalls"]
    assert len(own) == 20 and sorted(stall["tid"] for stall in listed) == sorted(stall["tid"] for stall in own)


def test_min_wait_leaves_the_slow_request_in_the_flame_graph(incident: Incident) -> None:
    profile = incident.daemon.folded(tid=incident.stall["tid"], min_wait="250ms", match="save_order")
    assert profile.total * 1000 == approx(incident.stall["wait_ns"], rel=0.1)


def test_the_trace_has_the_stall_on_its_thread_and_the_waker_awake(incident: Incident) -> None:
    trace = view(incident.daemon, "trace")
    lanes = {thread["tid"]: thread["spans"] for thread in trace["threads"]}
    for spans in lanes.values():
        ends = [start + length for start, length in zip(spans["start_ns"], spans["length_ns"])]
        assert all(end <= start for end, start in zip(ends, spans["start_ns"][1:]))

    def longest(tid: int, function: str) -> dict[str, Any]:
        spans = [dict(zip(lanes[tid], cells)) for cells in zip(*lanes[tid].values())]
        inside = [span for span in spans if trace["frames"].index(function) in trace["stacks"][span["stack"]]["frames"]]
        return max(inside, key=lambda span: int(span["length_ns"]))

    stall = longest(incident.stall["tid"], "save_order")
    holding = longest(trace["wakers"][stall["waker"]]["tid"], "compact_orders")
    assert stall["length_ns"] == stall["weight_ns"] == approx(incident.stall["wait_ns"], rel=0.1)
    assert holding["start_ns"] + holding["length_ns"] <= stall["start_ns"] + stall["length_ns"] + 1e6


@pytest.mark.parametrize(
    "schema, message",
    [
        (ROOT / "schema" / "perfetto.proto", "perfetto.Trace"),
        pytest.param(PERFETTO_SCHEMA, "perfetto.protos.Trace", marks=pytest.mark.full),
    ],
    ids=["our subset", "Perfetto's own"],
)
def test_a_perfetto_trace_decodes(incident: Incident, schema: Path, message: str) -> None:
    if not schema.exists():
        pytest.skip(f"Perfetto's schema is not at {schema}")
    file = incident.sandbox.directory / "requests.pftrace"
    pilotlight("query", "trace", "--db", incident.daemon.db, "-o", file, check=True)
    command = ["protoc", f"--proto_path={schema.parent}", f"--decode={message}", schema.name]
    text = subprocess.run(command, input=file.read_bytes(), capture_output=True, check=True).stdout.decode()
    assert not re.search(r"^ *\d+[: ]", text, re.MULTILINE), "a field that the schema lacks"
    packets = re.split(r"^packet ", text, flags=re.MULTILINE)

    def values(name: str, within: str) -> list[str]:
        return re.findall(rf"^ *{name}: (.*)", within, re.MULTILINE)

    def packet(*parts: str) -> str:
        return next(each for each in packets if all(part in each for part in parts))

    (track,) = values("uuid", packet(f" tid: {incident.stall['tid']}\n", 'thread_name: "worker"'))
    begin = packet(f"track_uuid: {track}\n", 'string_value: "compactor in requests', 'name: "lock')
    end, wakes, woken = [each for each in packets[packets.index(begin) + 1 :] if "track_event" in each][:3]
    assert values("type", end) == ["TYPE_SLICE_END"]
    length_ns = int(values("timestamp", end)[0]) - int(values("timestamp", begin)[0])
    assert length_ns == approx(incident.stall["wait_ns"], rel=0.1)
    assert values("flow_ids", wakes) == values("terminating_flow_ids", woken) != []
    assert values("track_uuid", wakes) == values("uuid", packet('thread_name: "compactor"'))
    frames = values("frame_ids", packet("callstacks {", f" iid: {values('callstack_iid', begin)[0]}\n"))
    names = [values("str", packet("function_names {", f" iid: {frame}\n"))[0] for frame in frames]
    assert names.index('"serve"') + 1 == names.index('"save_order"')
    assert text.count("TYPE_SLICE_BEGIN") == text.count("TYPE_SLICE_END")


def test_the_event_loop_of_node_can_be_selected_and_keeps_its_clock(sandbox: Sandbox, daemon: Daemon) -> None:
    script = """
    const { Worker } = require('worker_threads');
    function spin(ms) { for (const end = Date.now() + ms; Date.now() < end; ); }
    new Worker(`(function background() { for (const end = Date.now() + 900; Date.now() < end; ); })()`, { eval: true });
    setTimeout(function request() { const from = Date.now(); spin(400); console.log(from, Date.now()); }, 700);
    """
    node = sandbox.spawn("node", "-e", script)
    began_ms, ended_ms = map(int, node.communicate()[0].split())
    settle(daemon)
    assert daemon.folded(pid=node.pid).weight(";background ") > 0
    assert daemon.folded(tid=node.pid).weight(";background ") == 0

    profile = view(daemon, "profile", tid=node.pid, format="cpuprofile")
    names = {each["id"]: each["callFrame"]["functionName"] for each in profile["nodes"]}
    parents = {child: each["id"] for each in profile["nodes"] for child in each["children"]}
    time_us, in_request = profile["startTime"], []
    for sample, delta_us in zip(profile["samples"], profile["timeDeltas"]):
        time_us += delta_us
        while sample in parents and names[sample] != "request":
            sample = parents[sample]
        in_request += [time_us / 1000] * (names[sample] == "request")
    assert time_us == profile["endTime"] and "(idle)" in names.values()
    middle_ms = in_request[len(in_request) // 2]
    assert len(in_request) > 10 and began_ms < middle_ms < ended_ms


def test_the_few_frames_of_a_waiting_java_thread_reach_its_own_code(sandbox: Sandbox, daemon: Daemon) -> None:
    start_java(sandbox, 17, "Ledger")

    def first_row() -> str:
        text = daemon.text("wakers", format="text", thread="^clerk$", match=r"ReentrantLock\.lock", limit=1)
        # At its start the JVM may wait for the disk there, to load a class.
        return text if "unlock" in text else ""

    text = wait_for(first_row, "a wake-up by the lock's holder")
    assert re.search(r"waited in: .* < \.\.\. < \S*ReentrantLock\.lock\S* < Ledger\.post", text), text
    assert re.search(r"woken from: .* < \.\.\. < \S*ReentrantLock\.unlock\S* < Ledger\.post", text), text
