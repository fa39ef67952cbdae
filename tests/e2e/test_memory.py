"""Live memory leads to the leak from each source, and findings claim no more than their source can show."""

import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sysconfig
import time
from contextlib import closing
from pathlib import Path
from typing import Any, Callable, Optional

import pytest

from harness.allocation import JVM_FLAG, do_rounds, has_breakpoints, wait_until_armed, watch_of
from harness.daemon import Daemon, pilotlight
from harness.folded import Folded
from harness.java import collector_flags, container, only_child, start_java, versions
from harness.paths import BUILD, GUEST, workload, workload_source
from harness.programs import built
from harness.runtimes import conda_prefix
from harness.sandbox import Sandbox, Word, cgroup_mount
from harness.waiting import wait_for

MIB = 1 << 20
PRELOAD = BUILD / "libpilotlight-heap.so"
LIBRARIES = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH")
LEAK = "remember_?[sS]ession"
ROUNDS = 10_000  # 600 MB, which is over a thousand samples

NATIVE: dict[str, Callable[[], Path]] = {
    "c": lambda: workload("leak"),
    "c++": lambda: built("leak/leak.cc", "leak_cc", "g++", "-O2", "-fno-optimize-sibling-calls"),
    "rust": lambda: built("leak/leak.rs", "leak_rust", "rustc", "-O"),
}


def in_full_runs(*values: str) -> list[Any]:
    return [pytest.param(value, marks=pytest.mark.full) for value in values]


def start(sandbox: Sandbox, *command: Word, preload: bool = False, **options: Any) -> "subprocess.Popen[str]":
    """The library is copied, so that no process outside the sandbox has the file that is probed."""
    environment = {"LD_PRELOAD": str(shutil.copy(PRELOAD, sandbox.directory))} if preload else {}
    return sandbox.spawn_ready(*command, stdin=subprocess.PIPE, env=environment, **options)


def since(daemon: Daemon, pid: int, **query: Any) -> dict[str, Any]:
    return {"pid": pid, "from_": f"{daemon.started:.3f}", **query}


def memory_of(daemon: Daemon, pid: int) -> Any:
    rows = daemon.json("memory", **since(daemon, pid))["processes"]
    return max(rows, key=lambda row: row["process"], default={})


def wait_for_reading(daemon: Daemon, pid: int, least_bytes: float, source: str) -> Any:
    """The table of functions, once the program's own have that much from that source."""

    def table() -> Any:
        answer = daemon.json("functions", **since(daemon, pid, kind="inuse", sort="own"))
        is_there = answer["quality"].get("sources") == [source] and answer["total"] - answer["unowned"] >= least_bytes
        return is_there and answer

    return wait_for(table, f"{least_bytes:.0f} bytes from the source {source}")


def assert_leak_is_first(table: Any, leaked_bytes: int) -> None:
    first = table["functions"][0]
    assert re.search(LEAK, first["name"]), table["functions"][:3]
    assert first["own"] >= 0.85 * table["total"]
    assert first["own"] == pytest.approx(leaked_bytes, rel=0.15)
    print(f"{first['name']}: {first['own'] / table['total']:.1%} of the total, {first['own'] / leaked_bytes:.1%} of its size")


def findings(daemon: Daemon, pid: int, kind: str) -> list[Any]:
    return [each for each in daemon.json("findings", **since(daemon, pid))["findings"] if each["type"] == kind]


def as_if_oom_killed(sandbox: Sandbox, daemon: Daemon, pid: int) -> Any:
    """Kills it, and returns the finding that its snapshot gives with the kernel's mark. A real kill belongs in a guest."""
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: memory_of(daemon, pid)["exited"], "its end")
    snapshot = sandbox.directory / f"{pid}.db"
    snapshot.write_bytes(daemon.request("/api/v1/snapshot", **since(daemon, pid)).body)
    with closing(sqlite3.connect(snapshot)) as store, store:
        store.execute("UPDATE processes SET oom_killed = 1 WHERE id = ?", [memory_of(daemon, pid)["process"]])
    found = Daemon(sandbox, db=snapshot, command="serve").json("findings", **since(daemon, pid))["findings"]
    assert found[0]["type"] == "oom_kill" and (found[0]["view"], found[0]["parameters"]) == ("alloc", {"kind": "inuse"})
    return found[0]


@pytest.mark.parametrize("language", ["c", *in_full_runs("c++", "rust")])
def test_run_finds_the_leak(sandbox: Sandbox, language: str) -> None:
    folder = sandbox.directory / "results"
    result = pilotlight("run", "--kind", "inuse", "--output-dir", folder, NATIVE[language](), input=f"{ROUNDS}\n")
    assert result.returncode == 0 and "from sampled blocks" in result.stderr, result.stderr
    leaked_bytes = int(result.stdout.split()[-1])
    profile = Folded(next(folder.glob("stacks.*.out")).read_text())
    assert profile.share(LEAK) >= 0.85 and profile.weight(LEAK) == pytest.approx(leaked_bytes, rel=0.15), profile
    print(f"{profile.share(LEAK):.1%} of the total, {profile.weight(LEAK) / leaked_bytes:.1%} of its size")


@pytest.mark.parametrize("host", ["libjemalloc.so.2", *in_full_runs("glibc", "libtcmalloc_minimal.so.4", "plug-in", "static-plug-in")])
def test_the_library_follows_every_way_to_allocate(sandbox: Sandbox, host: str) -> None:
    compiler = ["g++", "-std=c++17", "-O1", "-fno-builtin", "-pthread"]
    command: list[Word]
    if host.endswith("plug-in"):
        linkage = ["-static-libstdc++"] if host.startswith("static") else []
        plugin = built("leak/every_way.cc", f"every_way_{host}.so", *compiler, *linkage, "-shared", "-fPIC")
        command = ["/usr/bin/python3", "-c", f"import ctypes; exit(ctypes.CDLL('{plugin}').exercise())"]
    else:
        command = [built("leak/every_way.cc", "every_way", *compiler)]
    if host.startswith("lib"):
        command = ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{LIBRARIES / host}" exec "$0"', *command]
    result = pilotlight("run", "--kind", "inuse", "--stacks-only=-", *command)
    assert result.returncode == 0, result.stderr
    profile = Folded(result.stdout)
    for way in re.findall(r"^WAY\((\w+),", workload_source("leak/every_way.cc").read_text(), re.MULTILINE):
        assert profile.weight(rf";keeps_{way}(;|$)") == 64 * MIB, (way, profile)
    assert profile.weight(";frees_") <= MIB, profile


@pytest.mark.full
def test_the_library_loads_under_musl() -> None:
    program = built("leak.c", "leak_musl", "musl-gcc", "-O2", "-fno-builtin", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls")
    result = pilotlight("run", "--kind", "inuse", "--stacks-only=-", program, input=f"{ROUNDS}\n")
    assert Folded(result.stdout).weight(LEAK) == pytest.approx(60000 * ROUNDS, rel=0.15), result.stderr


@pytest.mark.full
def test_the_library_leaves_the_loader_alone() -> None:
    plugin = built("leak/joining_plugin.cc", "joining_plugin.so", "g++", "-fno-builtin", "-pthread", "-shared", "-fPIC")
    command = ["/usr/bin/python3", "-c", f"import ctypes; ctypes.CDLL('{plugin}')"]
    subprocess.run(command, env={"LD_PRELOAD": str(PRELOAD)}, check=True, timeout=30)


@pytest.mark.full
def test_a_process_that_only_maps_a_jvm_is_not_signalled(sandbox: Sandbox, daemon: Daemon) -> None:
    library = next(Path("/usr/lib/jvm").glob("*/lib/server/libjvm.so"))
    script = f"import ctypes, os, signal\nctypes.CDLL('{library}')\nsignal.signal(signal.SIGQUIT, lambda *_: os._exit(1))\nprint('ready', flush=True)\nwhile True: print(input(), flush=True)"
    process = start(sandbox, "/usr/bin/python3", "-c", script)
    answer = daemon.request("/api/v1/alloc", "POST", pid=process.pid, source="live")
    assert answer.status == 409 and "no running JVM" in answer.body.decode()
    assert list(do_rounds(process, 1)) == [1]


@pytest.mark.full
def test_a_small_ring_is_not_blamed_for_mapped_memory(sandbox: Sandbox, daemon: Daemon) -> None:
    process = start(sandbox, workload("mapped_leak"))
    daemon.json("alloc", "POST", pid=process.pid, seconds=600, source="live")
    (finding,) = wait_for(lambda: findings(daemon, process.pid, "leak"), "the finding")
    assert memory_of(daemon, process.pid)["suspect"]["function"] == "fill_ring"
    assert not finding.get("function") and "fill_ring" not in finding["text"] and "kind=faults" in finding["text"], finding


def test_a_service_with_the_library_is_followed_and_its_leak_outlives_it(sandbox: Sandbox, daemon: Daemon) -> None:
    process = start(sandbox, workload("leak"), preload=True)
    wait_until_armed(daemon, process.pid)
    (before,) = do_rounds(process, 1000)
    wait_for_reading(daemon, process.pid, 0.6 * before, "blocks")
    between = time.time()
    for _ in range(20):
        (after,) = do_rounds(process, ROUNDS // 20)
        time.sleep(0.1)  # at full speed it would pass the allowance of stacks
    finding = as_if_oom_killed(sandbox, daemon, process.pid)
    assert finding["function"] == "remember_session" and "not freed" in finding["text"]

    table = wait_for_reading(daemon, process.pid, 0.85 * after, "blocks")
    assert_leak_is_first(table, after)
    assert "otel_memory" in table["quality"]["notes"][0]
    baseline = {"base_from": f"{daemon.started:.3f}", "base_to": f"{between:.3f}"}
    changes = daemon.json("diff", **since(daemon, process.pid, kind="inuse", **baseline))["changes"]
    assert changes[0]["name"] == "remember_session", changes
    assert daemon.folded(kind="alloc", pid=process.pid).share("render_page") == pytest.approx(2 / 3, abs=0.06)


@pytest.mark.parametrize("language", ["c", *in_full_runs("c++", "rust")])
def test_a_running_process_is_followed_on_request(sandbox: Sandbox, daemon: Daemon, language: str) -> None:
    process = start(sandbox, NATIVE[language]())
    (before,) = do_rounds(process, 100)
    answer = daemon.json("alloc", "POST", pid=process.pid, seconds=600, source="live")
    assert (answer["source"], answer["cost_limit_ns"]) == ("live", 60 * 10**9)
    (after,) = do_rounds(process, ROUNDS // 2)
    assert_leak_is_first(wait_for_reading(daemon, process.pid, 0.92 * (after - before), "live"), after - before)
    labels = daemon.json("labels", **since(daemon, process.pid, kind="inuse"))["labels"]
    assert {label["key"] for label in labels} == {"survived"}


@pytest.mark.full
def test_live_probes_end_at_their_stated_cost(sandbox: Sandbox, daemon: Daemon) -> None:
    process = start(sandbox, workload("allocate"), "malloc")
    do_rounds(process, -1)
    assert daemon.json("alloc", "POST", pid=process.pid, seconds=10, source="live")["cost_limit_ns"] == 10**9
    wait_for(lambda: (watch_of(daemon, process.pid) or {"state": "ending"})["state"] == "ending", "the probes to end")
    wait_for(lambda: not has_breakpoints(process.pid), "the probes to go")
    table = daemon.json("functions", **since(daemon, process.pid, kind="alloc"))
    assert 0 < table["covered_ns"] < 8e9 and "not probed" in [gap["reason"] for gap in table["quality"]["gaps"]]


@pytest.mark.parametrize("release", ["debian", *in_full_runs("1.26")])
def test_a_stripped_go_program_needs_nothing(sandbox: Sandbox, daemon: Daemon, release: str) -> None:
    go: Word = "go" if release == "debian" else conda_prefix(f"go-nocgo={release}") / "bin" / "go"
    process = start(sandbox, built("leak/leak.go", f"leak_go_{release}", go, "build", "-ldflags=-s -w"))
    assert daemon.json("alloc", "POST", pid=process.pid, source="live")["source"] == "go"
    assert not has_breakpoints(process.pid)
    (leaked_bytes,) = do_rounds(process, 2 * ROUNDS)
    allocated = daemon.wait_for_weight(0.93 * 3 * leaked_bytes, kind="alloc", pid=process.pid)
    assert allocated.share(r"^[^;]+;runtime\.(goexit;runtime\.)?main;main\.main;main\.renderPage") == pytest.approx(2 / 3, abs=0.05)
    assert_leak_is_first(wait_for_reading(daemon, process.pid, 0.87 * leaked_bytes, "go"), leaked_bytes)
    assert as_if_oom_killed(sandbox, daemon, process.pid)["function"] == "main.rememberSession"


@pytest.mark.full
def test_go_without_sampling_says_so(sandbox: Sandbox, daemon: Daemon) -> None:
    process = sandbox.spawn(built("busy.go", "busy_go", "go", "build", "-ldflags=-s -w"))
    wait_for(lambda: "net/http/pprof" in memory_of(daemon, process.pid).get("advice", ""), "the advice")
    answer = daemon.request("/api/v1/alloc", "POST", pid=process.pid)
    assert answer.status == 409 and "sampling is off" in answer.body.decode()


@pytest.mark.full
def test_a_loop_of_go_buckets_is_cut_and_counted(sandbox: Sandbox, daemon: Daemon) -> None:
    def peak_bytes() -> int:
        return 1024 * int(Path(f"/proc/{daemon.process.pid}/status").read_text().split("VmHWM:")[1].split()[0])

    before = peak_bytes()
    process = start(sandbox, built("leak/looped.go", "looped_go", "go", "build"))

    def losses() -> list[str]:
        return [loss["name"] for loss in daemon.json("functions", **since(daemon, process.pid, kind="inuse"))["quality"].get("losses", [])]

    assert daemon.json("alloc", "POST", pid=process.pid, source="live")["source"] == "go"
    wait_for(lambda: "live_memory_table_full" in losses(), "the loss")
    assert peak_bytes() < before + 50 * MIB


@pytest.mark.full
def test_promoted_garbage_is_not_called_a_leak(sandbox: Sandbox, daemon: Daemon) -> None:
    process = start_java(sandbox, 17, "-XX:+UsePerfData", "-XX:+UseG1GC", "-Xms1g", "-Xmx1g", "-Xmn16m", "Ring")
    (finding,) = wait_for(lambda: findings(daemon, process.pid, "leak"), "the finding")
    assert "may be garbage" in finding["text"] and not re.search("leak|reaches", finding["text"]), finding


@pytest.mark.full
@pytest.mark.parametrize("flags", [[], ["-Xrs"]])
def test_an_idle_jvm_gives_a_histogram(sandbox: Sandbox, flags: list[str]) -> None:
    """Under -Xrs it listens from the start, and has no thread that would get it signalled."""
    process = start_java(sandbox, 17, *flags, "Leaking")
    names = [path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/comm")]
    assert ("Signal Dispatch\n" in names) == (not flags)
    assert Daemon(sandbox).json("alloc", "POST", pid=process.pid, seconds=1, source="live")["source"] == "histogram"


@pytest.mark.guest
def test_resident_pages_are_followed_in_any_program(sandbox: Sandbox, daemon: Daemon) -> None:
    process = start(sandbox, "/usr/bin/python3", workload_source("leak/leak.py"))
    wait_for(lambda: memory_of(daemon, process.pid), "its size")
    for _ in range(10):
        (leaked_bytes,) = do_rounds(process, 100 if GUEST else 300)
    table = wait_for_reading(daemon, process.pid, 0.8 * leaked_bytes, "pages")
    own = {row["name"].split()[0]: row["own"] for row in table["functions"]}
    assert own["remember_session"] == pytest.approx(leaked_bytes, rel=0.3)
    assert own.get("render_page", 0) <= 4 * MIB and "first toucher" in table["quality"]["notes"][0]
    assert daemon.folded(kind="faults", pid=process.pid).weight("render_page") > leaked_bytes


def test_resident_pages_accuse_nobody_of_an_oom_kill(sandbox: Sandbox, daemon: Daemon) -> None:
    """The scratch function is the first to touch every page of the leak."""
    process = start(sandbox, workload("leak"))
    (leaked_bytes,) = do_rounds(process, 2000)
    wait_for_reading(daemon, process.pid, 0.7 * leaked_bytes, "pages")
    finding = as_if_oom_killed(sandbox, daemon, process.pid)
    assert not finding.get("function") and "need not be the code that holds them" in finding["text"]
    assert "libpilotlight-heap.so" in finding["text"]


def test_equal_functions_have_equal_shares_of_faults(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--hz", 4999)  # which allows thousands of samples of faults a second
    process = sandbox.spawn(workload("equal_touches"), stdin=subprocess.PIPE)
    wait_for(lambda: memory_of(daemon, process.pid), "its size")
    process.communicate("\n")
    profile = daemon.wait_for_weight(0.9 * 1024 * MIB, kind="faults", pid=process.pid)
    shares = [profile.share(f"touch_{number}") for number in range(5)]
    assert shares == pytest.approx([0.2] * 5, abs=0.04), shares


def limited(sandbox: Sandbox, limit_bytes: int) -> dict[str, Path]:
    """Options for spawn() that put a process under a memory limit."""
    if v1 := cgroup_mount("cgroup", "memory"):
        cgroup = sandbox.make_cgroup(v1 / sandbox.directory.name)
        (cgroup / "memory.limit_in_bytes").write_text(str(limit_bytes))
        return {"also_in": cgroup}
    for parent in (sandbox.cgroup.parent, sandbox.cgroup):
        (parent / "cgroup.subtree_control").write_text("+memory")
    cgroup = sandbox.child_cgroup("limited")
    (cgroup / "memory.max").write_text(str(limit_bytes))
    return {"cgroup": cgroup}


def test_steady_growth_is_a_leak_and_a_full_cache_is_not(sandbox: Sandbox, daemon: Daemon) -> None:
    place: dict[str, Any] = limited(sandbox, 2048 * MIB)
    leak = start(sandbox, workload("leak"), preload=True, **place)
    cache = start(sandbox, workload("leak"), 1000, **place)
    jvm = start_java(sandbox, 17, "-XX:+UsePerfData", "-XX:+UseSerialGC", "-Xmn16m", "-Xmx1g", "Leaking")
    began = time.monotonic()
    done = 0

    def both_are_found() -> Optional[tuple[Any, Any]]:
        """Each grows by 100 rounds a second, and the cache is full after 10 s."""
        nonlocal done
        rounds = int(100 * (time.monotonic() - began)) - done
        done += rounds
        for process in (leak, cache, jvm):
            do_rounds(process, rounds)
        found = done > 1500 and findings(daemon, leak.pid, "leak") + findings(daemon, jvm.pid, "leak")
        return (found[0], found[1]) if found and len(found) == 2 else None

    native, java = wait_for(both_are_found, "the findings")
    assert native["function"] == "remember_session" and "its cgroup's limit of 2 GiB in" in native["text"], native
    row = memory_of(daemon, leak.pid)
    assert row["growth"]["bytes_per_second"] == pytest.approx(6e6, rel=0.2)
    assert row["growth"]["seconds_left"] == pytest.approx((2048 * MIB - 60000 * (done + 1000)) / 6e6, rel=0.3)
    assert row["last"]["anonymous"] == pytest.approx(60000 * done, rel=0.2) and row["last"]["limit"] == 2048 * MIB
    assert "heap after collections" in java["text"] and "may be garbage" in java["text"] and "reaches" not in java["text"], java
    assert "pauses the JVM" in java["text"] and java["follow"] == {"pid": jvm.pid, "runtime": "jvm"} and not java.get("function")
    assert memory_of(daemon, cache.pid)["last"]["anonymous"] > 60e6 and not findings(daemon, cache.pid, "leak")
    assert "grew steadily" in daemon.text("memory", **since(daemon, leak.pid, format="text"))


@pytest.mark.parametrize("version", versions(17))
def test_a_jvms_leaking_class_and_its_allocator_are_first(sandbox: Sandbox, daemon: Daemon, version: int) -> None:
    process = start_java(sandbox, version, "-Xmn16m", "-Xmx512m", "Leaking", prefix=container(4242))
    pid = only_child(process)

    def seconds_left() -> list[float]:
        return [each["seconds_left"] for each in daemon.json("status")["collector"]["alloc"] if each["source"] == "histogram"]

    def leak_between_histograms() -> int:
        """The bytes leaked, or 0 if a stall let the second histogram begin before the last of them."""
        (before,) = do_rounds(process, 100)
        answer = daemon.json("alloc", "POST", pid=pid, seconds=4, source="live")
        assert answer["source"] == "histogram" and "paused" in answer["note"]
        for _ in range(20):
            (after,) = do_rounds(process, 50)
            time.sleep(0.05)
        was_in_time = any(seconds_left())
        wait_for(lambda: not seconds_left(), "the second histogram")
        return after - before if was_in_time else 0

    leaked = pytest.approx(wait_for(leak_between_histograms, "a leak between two histograms"), rel=0.01)
    wait_for(lambda: daemon.folded(kind="inuse", pid=pid, drop="first histogram").weight(r"Leaking\$Session$") == leaked, "the class's growth")
    table = wait_for_reading(daemon, pid, 1, "histogram")
    assert re.search(LEAK, table["functions"][0]["name"]), table["functions"][:3]
    grown = daemon.folded(kind="inuse", pid=pid, drop="first histogram")
    assert grown.share(r"Leaking\.rememberSession_\[[ji]\];Leaking\$Session$") >= 0.85, grown
    text = as_if_oom_killed(sandbox, daemon, pid)["text"]
    assert re.search(r"Leaking\$Session grew most.*Leaking\.rememberSession allocates.*may be other code", text), text


@pytest.mark.parametrize("version", versions(17))
def test_a_jvms_allocations_need_no_flag(sandbox: Sandbox, version: int) -> None:
    daemon = Daemon(sandbox, "--alloc-budget", 100)
    flags = ["-XX:-FastTLABRefill"] if version == 8 else []
    if flags:
        partial = start_java(sandbox, version, "Allocating").pid
        wait_for(lambda: flags[0] in daemon.text("functions", **since(daemon, partial, kind="alloc")), "the caveat")
    process = start_java(sandbox, version, *flags, "-Xmx64m", "Allocating", "shuffled")
    do_rounds(process, 1000)
    wait_until_armed(daemon, process.pid)
    began = time.time()
    before, _ = do_rounds(process, 0)
    after, _ = do_rounds(process, 200_000)
    profile = daemon.wait_for_weight(0.9 * (after - before), kind="alloc", pid=process.pid, thread="^main$", from_=f"{began:.3f}")
    assert profile.total == pytest.approx(after - before, rel=0.1)
    assert profile.share(r"Allocating\.main.*manySmall_\[[ji]\];Allocating\$Order$") == pytest.approx(0.75, abs=0.1), profile
    assert profile.share(r"Allocating\.main.*fewLarge_\[[ji]\];long\[\]$") == pytest.approx(0.25, abs=0.1), profile


@pytest.mark.full
@pytest.mark.parametrize("version", [8, 17, 25])
@pytest.mark.parametrize("collector", ["G1", "Parallel", "Z"])
def test_the_heap_after_collections(sandbox: Sandbox, daemon: Daemon, version: int, collector: str) -> None:
    if (version, collector) == (8, "Z"):
        return
    process = start_java(sandbox, version, "-XX:+UsePerfData", *collector_flags(collector), "-Xmx512m", "Leaking")
    (held_bytes,) = do_rounds(process, 1500)
    daemon.json("alloc", "POST", pid=process.pid, seconds=1, source="live")  # which collects
    # Z's references, and so its objects, are larger.
    expected = pytest.approx(held_bytes + 64 * MIB, rel=0.25 if collector == "Z" else 0.1)
    wait_for(lambda: memory_of(daemon, process.pid).get("last", {}).get("heap") == expected, "the heap's size")
    assert memory_of(daemon, process.pid)["last"]["heap_limit"] == 512 * MIB


@pytest.mark.full
@pytest.mark.parametrize("flags", [[], [JVM_FLAG]])
def test_a_pools_allocations_have_stacks(sandbox: Sandbox, daemon: Daemon, flags: list[str]) -> None:
    process = start_java(sandbox, 17, *flags, "-Xmx256m", "Pooled")
    wait_until_armed(daemon, process.pid)
    profile = daemon.wait_for_weight(1024 * MIB, kind="alloc", thread="^worker")
    assert profile.share(r"Pooled\.serve.*;byte\[\]$") > 0.9, profile


@pytest.mark.full
def test_a_paced_programs_rate_is_right_while_it_is_probed(sandbox: Sandbox, daemon: Daemon) -> None:
    process = sandbox.spawn_ready(workload("malloc_pairs"), 94_000)
    wait_for(lambda: time.time() > daemon.started + 3, "a time without probes")
    daemon.json("alloc", "POST", pid=process.pid, seconds=15)
    wait_for(lambda: not watch_of(daemon, process.pid), "the probes to end")
    table = daemon.json("functions", **since(daemon, process.pid, kind="alloc"))
    assert table["covered_ns"] == pytest.approx(15e9, rel=0.05)
    assert table["total"] / table["covered_ns"] * 1e9 == pytest.approx(94_000 * 200, rel=0.25)


@pytest.mark.full
def test_record_follows_a_running_process(sandbox: Sandbox) -> None:
    process = start(sandbox, workload("leak"))
    output = sandbox.directory / "live.folded"
    words: list[Word] = ["record", "--kind", "inuse", "--pid", process.pid, "--duration", "3s", "-o", output]
    recorder = sandbox.spawn_outside(BUILD / "pilotlight", *words)
    while recorder.poll() is None:
        do_rounds(process, 10)
        time.sleep(0.02)
    assert recorder.returncode == 0 and Folded(output.read_text()).share(LEAK) > 0.8


@pytest.mark.full
def test_a_full_table_of_blocks_is_thinned_and_counted(sandbox: Sandbox, daemon: Daemon) -> None:
    script = "import ctypes, sys\nprint('ready', flush=True)\nfor line in sys.stdin:\n for _ in range(int(line)): ctypes.pythonapi.malloc(1 << 20)\n print(0, flush=True)"
    process = start(sandbox, "/usr/bin/python3", "-c", script, preload=True)
    wait_until_armed(daemon, process.pid)
    for _ in range(110):
        do_rounds(process, 90)
        time.sleep(0.2)
    table = wait_for_reading(daemon, process.pid, 0, "blocks")
    assert table["total"] == pytest.approx(9900 * MIB, rel=0.1)
    assert "live_memory_table_full" in [loss["name"] for loss in table["quality"]["losses"]]


@pytest.mark.guest_only
def test_the_finding_of_a_real_oom_kill_leads_to_the_leak(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--hz", 49, "--debug-dir", sandbox.directory)
    process = start(sandbox, workload("leak"), preload=True, **limited(sandbox, 128 * MIB))
    wait_until_armed(daemon, process.pid)
    do_rounds(process, 4000)
    assert process.wait() == -signal.SIGKILL
    wait_for(lambda: [each.get("function") for each in findings(daemon, process.pid, "oom_kill")] == ["remember_session"], "the finding")
    assert memory_of(daemon, process.pid)["last"]["limit"] == 128 * MIB
