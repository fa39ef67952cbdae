"""Real consumers read what `convert` writes, and it reads what real profilers write today."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from harness.convert import convert, try_convert, weights
from harness.folded import Folded
from harness.paths import workload
from harness.sandbox import Sandbox

FLAMEGRAPH_PL = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
STACKS = b"app;main;parse;next_[i] 600\napp;main;render /a.js:3_[j];write_[k] 300\napp;main 100\n"
PERF_FIELDS = [
    "comm,pid,tid,cpu,time,period,event,ip,sym,symoff,dso",
    "comm,tid,misc,time,event,ip,sym,dso,srcline",
    "comm,period,event,ip,sym",
    "comm,pid,ip,sym,dso",
    "comm,ip,sym",
    "time,ip,sym",
    "ip,sym",
]


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def test_go_tool_pprof_shows_self_and_total_weights(tmp_path: Path) -> None:
    convert("-o", tmp_path / "a.pb.gz", data=STACKS)
    top = output_of("go", "tool", "pprof", "-top", tmp_path / "a.pb.gz")
    rows = {row[5]: (row[0], row[3]) for row in map(str.split, top.splitlines()) if row[0].isdigit()}
    assert rows["main"] == ("100", "1000") and rows["write"] == ("300", "300") and rows["parse"] == ("0", "600")
    assert "next (inline)" in top


def test_flamegraph_pl_draws_the_same_total_whatever_the_names(tmp_path: Path) -> None:
    names = ["a;b 12", "[io 0]", "x) R (y", '<b>&"', "new\nline", "", "7"]
    tree = {"name": "root", "value": 70, "children": [{"name": name, "value": 10, "children": []} for name in names]}
    convert("-o", tmp_path / "a.folded", data=json.dumps(tree).encode())
    assert "<title>all (70 samples, 100%)</title>" in output_of("perl", FLAMEGRAPH_PL, tmp_path / "a.folded")


@pytest.mark.parametrize("call_chains", [["-g"], []], ids=["call chains", "no call chains"])
def test_fresh_perf_output_imports_with_any_field_set(sandbox: Sandbox, call_chains: list[str]) -> None:
    data = sandbox.directory / "perf.data"
    record = ["perf", "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock", "-F", "997", "--sample-cpu"]
    sandbox.run(*record, *call_chains, "-o", data, workload("spinner_a"), 300)
    count = len(output_of("perf", "script", "-i", data, "-G", "-F", "time").splitlines())
    assert count > 200
    for flags in [["--header", "--show-mmap-events", "--show-task-events"]] + [["-F", f] for f in PERF_FIELDS]:
        script = output_of("perf", "script", "-i", data, *flags).encode()
        done = try_convert("--format", "folded", "--weight", "count", data=script)
        stacks = Folded(done.stdout.decode())
        assert (stacks.total, done.stderr) == (count, b""), flags
        assert stacks.share(r"(^|;)spin(ner_burn|_in_a)") > 0.8, flags


def test_fresh_bpftrace_output_imports(sandbox: Sandbox) -> None:
    spinner = sandbox.spawn(workload("spinner_a"), 0)
    script = f"profile:hz:997 /pid == {spinner.pid}/ {{ @[kstack, ustack, comm] = count(); @n++; if (@n > 300) {{ exit(); }} }}"
    text = sandbox.run("bpftrace", "-e", script)
    stacks = Folded(convert("--format", "folded", data=text.encode()).decode())
    assert stacks.total == sum(map(int, re.findall(r"\]: (\d+)$", text, re.M))) > 300
    assert stacks.share(r"^spinner_a;(.*;)?spin\w+$") > 0.8


def test_a_fresh_node_profile_imports_with_its_lines(tmp_path: Path) -> None:
    script = tmp_path / "app.js"
    script.write_text("\nfunction hot() { for (let i = 0; i < 3e8; i++); }\nhot();\n")
    output_of("node", "--cpu-prof", "--cpu-prof-dir", tmp_path, "--cpu-prof-name", "a.cpuprofile", script)
    raw = json.loads((tmp_path / "a.cpuprofile").read_text())
    stacks = weights(tmp_path / "a.cpuprofile")
    assert sum(stacks.values()) == raw["endTime"] - raw["startTime"] - raw["timeDeltas"][0]
    assert max(stacks, key=stacks.__getitem__).endswith(f";hot file://{script}:2_[j]")
