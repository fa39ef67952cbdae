"""Allocation profiles have the right shares and totals, cost little, and leave nothing behind."""

import gzip
import re
import signal
import subprocess
import sysconfig
import time
from pathlib import Path
from typing import Any, Optional

import pytest

from harness.allocation import JVM_FLAG, do_rounds, has_breakpoints, wait_until_armed, watch_of
from harness.daemon import Daemon, pilotlight
from harness.family import children_of, proc_status
from harness.folded import Folded
from harness.java import collector_flags, container, java_command, jdk, line_of, only_child, start_java, versions
from harness.paths import GUEST, PILOTLIGHT, workload, workload_source
from harness.receiver import fields, number, packed
from harness.sandbox import Sandbox, Word
from harness.waiting import PATIENCE_SECONDS, wait_for

ALWAYS = ("--hz", 997, "--alloc-budget", 100)
PROBE = "usdt:shop:allocated:1"
ROUNDS = 12 if GUEST else 60
ROUND_BYTES = 65536
LIBRARIES = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH")


def start(sandbox: Sandbox, program: Path, *arguments: Word, preload: Optional[str] = None) -> "subprocess.Popen[str]":
    if preload and not (LIBRARIES / preload).exists():
        pytest.skip(f"{preload} is not installed")
    environment = {"LD_PRELOAD": str(LIBRARIES / preload)} if preload else {}
    process = sandbox.spawn(program, *arguments, stdin=subprocess.PIPE, env=environment)
    assert process.stdout and process.stdout.readline() == "ready\n"
    return process


def build(sandbox: Sandbox, compiler: str, *flags: Word) -> Path:
    program = sandbox.directory / "allocate"
    headers = sandbox.directory / "include" / "sys"
    headers.mkdir(parents=True)
    for header in Path("/usr/include").glob("**/sys/sdt*.h"):
        (headers / header.name).symlink_to(header)
    words = [compiler, "-O2", "-fno-builtin", "-fno-ipa-cp", "-fno-optimize-sibling-calls", "-D_GNU_SOURCE", *flags]
    subprocess.run([*map(str, words), "-I", headers.parent, "-o", program, workload_source("allocate.c")], check=True)
    return program


def start_jvm_without_symbols(sandbox: Sandbox) -> "subprocess.Popen[str]":
    """Its library has no symbol table, and leads to no debug file."""
    folder = sandbox.directory / "stripped"
    folder.mkdir()
    strip: list[Word] = ["strip", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", "-o", folder / "libjvm.so"]
    server = (jdk(17) / "lib" / "server").resolve()
    subprocess.run([*map(str, strip), server / "libjvm.so"], check=True)
    script = f'mount --bind {folder}/libjvm.so {server}/libjvm.so && exec "$@"'
    return start_java(sandbox, 17, "Allocating", prefix=["unshare", "--mount", "sh", "-c", script, "sh"])


def notes(daemon: Daemon, **query: Any) -> str:
    answer = daemon.json("functions", kind="alloc", from_=f"{daemon.started:.3f}", **query)
    return " ".join(answer["quality"]["notes"])


def work_through_windows(daemon: Daemon, process: "subprocess.Popen[str]", windows: int, rounds: int) -> int:
    """Returns the bytes that the process has allocated."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        total, _ = do_rounds(process, rounds)
        if watch_of(daemon, process.pid)["windows"] >= windows:
            return total
        assert time.monotonic() < deadline, "the probes never rested"


def assert_known_answer(profile: Folded, total: float, small: str = "many_small", large: str = "few_large") -> None:
    assert profile.total == pytest.approx(total, rel=0.1), profile
    assert profile.share(small) == pytest.approx(0.75, abs=0.05), profile
    assert profile.share(large) == pytest.approx(0.25, abs=0.05), profile


@pytest.mark.parametrize("way", ["family", "new"])
@pytest.mark.parametrize("preload", [None, "libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_each_allocator_counts_a_nested_call_once(sandbox: Sandbox, preload: Optional[str], way: str) -> None:
    daemon = Daemon(sandbox, *ALWAYS)
    process = start(sandbox, workload("allocate"), way, preload=preload)
    assert daemon.json("alloc", "POST", pid=process.pid, seconds=600)["source"] == "malloc"
    total, _ = do_rounds(process, ROUNDS)
    profile = daemon.wait_for_weight(0.9 * total, kind="alloc")
    assert_known_answer(profile, total)
    assert profile.total == pytest.approx(total, rel=0.03)
    assert profile.share(r"^allocate;_start;.*;main;(many_small|few_large)") > 0.99
    objects = daemon.folded(kind="alloc", weight="count")
    assert objects.total == pytest.approx(769 * ROUNDS, rel=0.1)
    assert not notes(daemon)
    pprof = fields(gzip.decompress(daemon.request("/api/v1/profile", kind="alloc", format="pprof").body))
    types = [pprof[6][number(fields(value_type), 1)] for value_type in pprof[1]]
    sums = map(sum, zip(*(packed(fields(sample), 2) for sample in pprof[2])))
    assert dict(zip(types, sums)) == pytest.approx({b"alloc_objects": objects.total, b"alloc_space": total}, rel=0.1)


def test_musl(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, *ALWAYS)
    process = start(sandbox, build(sandbox, "musl-gcc", "-fno-omit-frame-pointer"), "family")
    daemon.json("alloc", "POST", pid=process.pid, seconds=600, source="malloc")
    total, _ = do_rounds(process, ROUNDS)
    assert_known_answer(daemon.wait_for_weight(0.9 * total, kind="alloc"), total)


def test_a_probe_in_the_config_file_is_found_by_itself(sandbox: Sandbox) -> None:
    config = sandbox.directory / "pilotlight.conf"
    config.write_text(f"alloc-source = usdt:another:program:0\nalloc-source = {PROBE}\n")
    daemon = Daemon(sandbox, *ALWAYS, "--config", config)
    process = start(sandbox, workload("allocate"), "malloc")
    wait_until_armed(daemon, process.pid)
    total, _ = do_rounds(process, ROUNDS)
    assert_known_answer(daemon.wait_for_weight(0.9 * total, kind="alloc"), total)


@pytest.mark.parametrize("ending", ["time", "pause", "kill"])
def test_no_probe_or_semaphore_stays_behind(sandbox: Sandbox, ending: str) -> None:
    daemon = Daemon(sandbox, *ALWAYS)
    process = start(sandbox, build(sandbox, "cc", "-DGUARDED"), "malloc")
    assert do_rounds(process, 0) == [0, 0] and not has_breakpoints(process.pid)
    daemon.json("alloc", "POST", pid=process.pid, seconds=5 if ending == "time" else 600, source=PROBE)
    assert do_rounds(process, 0)[1] > 0 and has_breakpoints(process.pid)
    if ending == "pause":
        total, _ = do_rounds(process, ROUNDS)
        assert_known_answer(daemon.wait_for_weight(0.9 * total, kind="alloc"), total)
        daemon.text("pause", "POST")
    elif ending == "kill":
        daemon.process.send_signal(signal.SIGKILL)
    wait_for(lambda: do_rounds(process, 0)[1] == 0 and not has_breakpoints(process.pid), "the probe to go")


@pytest.mark.guest
@pytest.mark.arm64
def test_both_kinds_of_probe_work_on_this_kernel(sandbox: Sandbox) -> None:
    # Reading the C library's debug file would take a guest longer than stacks wait for their names.
    daemon = Daemon(sandbox, "--hz", 49, "--alloc-budget", 100, "--debug-dir", sandbox.directory)
    for source in [PROBE, "malloc"]:
        process = start(sandbox, workload("allocate"), "malloc")
        # In a guest the server may tire of waiting for the collector, which goes on all the same.
        assert daemon.request("/api/v1/alloc", "POST", pid=process.pid, seconds=600, source=source).status in (200, 503)
        wait_until_armed(daemon, process.pid)
        total, _ = do_rounds(process, ROUNDS)
        profile = daemon.wait_for_weight(0.9 * total, kind="alloc", pid=process.pid)
        assert profile.total == pytest.approx(total, rel=0.1)
        assert profile.weight(";main;many_small") > profile.weight(";main;few_large") > 0


def test_a_storm_is_watched_in_windows_and_its_total_is_a_lower_bound(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--hz", 997, "--alloc-budget", 10)
    process = start(sandbox, workload("allocate"), "malloc")
    daemon.json("alloc", "POST", pid=process.pid, seconds=600, source=PROBE)
    total = work_through_windows(daemon, process, 3, 1000)
    assert watch_of(daemon, process.pid)["hits"] < 0.05 * 769 * total / ROUND_BYTES
    profile = daemon.folded(kind="alloc")
    assert profile.share("many_small") == pytest.approx(0.75, abs=0.05) and profile.total < total
    assert "lower bounds" in notes(daemon)


def test_an_estimate_corrects_for_the_probes_own_time(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--hz", 997, "--alloc-budget", 1)  # which even the fastest probes exceed
    process = start(sandbox, workload("allocate"), "malloc", 10000)
    daemon.json("alloc", "POST", pid=process.pid, seconds=600, source=PROBE)
    total = work_through_windows(daemon, process, 3, 20)
    profile = daemon.wait_for_weight(0.8 * total, kind="alloc")
    assert profile.total == pytest.approx(total, rel=0.2)
    assert "estimates" in notes(daemon) and "lower bounds" not in notes(daemon)


def test_refusals_say_what_to_do(sandbox: Sandbox, daemon: Daemon) -> None:
    native = start(sandbox, workload("allocate"), "malloc").pid
    jvm = start_jvm_without_symbols(sandbox).pid
    outside = sandbox.spawn_outside("sleep", 1000).pid
    for pid, source, status, words in [
        (jvm, "auto", 409, JVM_FLAG),
        (native, "jvm", 404, "source=malloc"),
        (native, "usdt:shop:sold:0", 404, "shop:sold"),
        (native, "usdt:shop:allocated:2", 400, "has 2 arguments"),
        (native, "usdt:shop:allocated", 400, "SIZE_ARG"),
        (outside, "malloc", 404, "is being profiled"),
    ]:
        answer = daemon.request("/api/v1/alloc", "POST", pid=pid, source=source)
        assert answer.status == status and words in answer.body.decode(), answer.body
    wait_for(lambda: JVM_FLAG in notes(daemon, pid=jvm), "the answer to name the flag")
    daemon.json("alloc", "POST", pid=native, source=PROBE)
    assert PROBE in daemon.request("/api/v1/alloc", "POST", pid=native, source="malloc").body.decode()


@pytest.mark.parametrize("version", versions(17, full=(17, 25)))
@pytest.mark.parametrize("budget", [100, pytest.param(2, marks=pytest.mark.full)])
def test_a_jvm_with_the_flag_is_probed_by_itself(sandbox: Sandbox, version: int, budget: int) -> None:
    daemon = Daemon(sandbox, "--hz", 997, "--alloc-budget", budget)
    process = start_java(sandbox, version, JVM_FLAG, "-Xmx64m", "Allocating", prefix=container(4242), probes=True)
    pid = only_child(process)
    wait_until_armed(daemon, pid)
    do_rounds(process, 0)
    began = int(time.time()) + 1  # the first bucket without the allocations of start-up
    time.sleep(began + 0.1 - time.time())
    before, _ = do_rounds(process, 0)
    after, _ = do_rounds(process, 16 * ROUNDS)
    while budget < 100 and watch_of(daemon, pid)["windows"] < 4:
        after, _ = do_rounds(process, 4000)
    profile = daemon.wait_for_weight(0.95 * (after - before), kind="alloc", thread="^main$", from_=began)
    main = r";call_stub_\[j\];Allocating\.main_\[j\];"
    assert_known_answer(profile, after - before, main + r"(.*;)?Allocating\$Order$", main + r"(.*;)?long\[\]$")
    assert profile.share(r"manySmall_\[[ji]\];Allocating\$Order$", of="Order") > 0.95
    assert profile.share(r"fewLarge_\[[ji]\];long\[\]$", of=r"long\[") > 0.95
    if budget < 100:
        assert watch_of(daemon, pid)["hits"] < 0.5 * 193 * (after - before) / 8192


@pytest.mark.full
@pytest.mark.parametrize("version", [17, 25])
@pytest.mark.parametrize("compiler", ["-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"])
@pytest.mark.parametrize("collector", ["G1", "Parallel", "Z"])
def test_an_inlined_allocation_keeps_its_method_and_line(sandbox: Sandbox, version: int, compiler: str, collector: str) -> None:
    flags = [JVM_FLAG, compiler, *collector_flags(collector), "-Xbatch", "-XX:CompileCommand=inline,Allocating::*"]
    process = start_java(sandbox, version, *flags, "Allocating", probes=True)
    do_rounds(process, 200_000)
    daemon = Daemon(sandbox, *ALWAYS)
    do_rounds(process, -1)
    daemon.wait_for_weight(1, r"Allocating\.main", kind="alloc")
    profile = daemon.wait_for_weight(8 << 20, r"Allocating\.main", kind="alloc", lines=1, from_=f"{time.time():.3f}")
    for method, allocated in [("manySmall", r"Allocating\$Order$"), ("fewLarge", r"long\[\]$")]:
        line = line_of("Allocating.java", method)
        assert profile.share(rf"\.{method}\b[^;]*:{line}\b[^;]*_\[i\];{allocated}", of=allocated) > 0.95, repr(profile)


def test_record_draws_the_heap_flame_graph(sandbox: Sandbox) -> None:
    process = start_java(sandbox, 17, JVM_FLAG, "-Xmx64m", "Allocating")
    do_rounds(process, -1)

    def record(*flags: Word) -> Folded:
        words: list[Word] = ["--kind", "alloc", "--pid", process.pid, "--duration", "1s", "--alloc-budget", 100, "--stacks-only=-"]
        result = pilotlight("record", *words, *flags)
        assert result.returncode == 0, result.stderr
        return Folded(result.stdout)

    objects = record("-s", 101, "--weight", "count", "--type-at", "root", "-e", r"long\[")
    assert objects.total > 0 and all(count % 101 == 0 for count in objects.stacks.values())
    assert objects.share(r"^(java;)?Allocating\$Order;.*Allocating\.main") > 0.99
    library = (jdk(17) / "lib" / "server" / "libjvm.so").resolve()
    assert record("-j", library, "-i", r"long\[").share(r";long\[\]$") == 1


def test_record_names_the_missing_flag(sandbox: Sandbox) -> None:
    process = start_jvm_without_symbols(sandbox)
    result = pilotlight("record", "--kind", "alloc", "--pid", process.pid, cwd=sandbox.directory)
    assert result.returncode == 1 and JVM_FLAG in result.stderr
    assert not list(sandbox.directory.glob("profile-*"))


@pytest.mark.parametrize("is_java", [True, False])
def test_run_needs_no_flag(sandbox: Sandbox, is_java: bool) -> None:
    command = java_command(sandbox, 17, "Allocating") if is_java else [workload("allocate"), "malloc"]
    output = sandbox.directory / "allocations.folded"
    flags = ["--kind", "alloc", "--alloc-budget", "100", "-o", str(output)]
    process = sandbox.spawn_outside(PILOTLIGHT, "run", *flags, *command, stdin=subprocess.PIPE)
    assert process.stdout and process.stdout.readline() == "ready\n"
    (child,) = [pid for pid in children_of(process.pid) if proc_status(pid).get("Name") == ("java" if is_java else "allocate")]
    wait_for(lambda: do_rounds(process, 1) and has_breakpoints(child), "the probes")
    do_rounds(process, 8 * ROUNDS if is_java else ROUNDS)
    process.communicate("")
    assert process.returncode == 0
    # By type, since a method that is compiled just before the JVM exits can no longer be read.
    small, both = (r"\$Order$", r"(\$Order|long\[\])$") if is_java else ("many_small", "many_small|few_large")
    profile = Folded(output.read_text())
    assert profile.share(small, of=both) == pytest.approx(0.75, abs=0.05)
    assert profile.weight(r"Allocating\.manySmall.*\$Order$" if is_java else "main;.*many_small") > 0


def touch(sandbox: Sandbox, daemon: Daemon, mib: int, pages: str) -> None:
    process = sandbox.spawn(workload("grow"), mib, pages, stdin=subprocess.PIPE)
    huge_mib = int(process.communicate("\n")[0])
    if pages == "huge" and huge_mib < mib / 2:
        pytest.skip("this machine has no transparent huge pages to spare")
    query = {"kind": "faults", "pid": process.pid}
    profile = daemon.wait_for_weight(0.95 * (mib << 20), ";main;touch_pages", **query)
    assert profile.weight(";main;touch_pages") == pytest.approx(mib << 20, rel=0.05)
    faults = daemon.folded(weight="count", **query).weight("touch_pages")
    assert faults == pytest.approx(huge_mib / 2 + (mib - huge_mib) * 256, rel=0.1, abs=10)


@pytest.mark.parametrize("pages", ["small", "huge"])
def test_a_gibibyte_touched_is_a_gibibyte_of_faults_after_the_exit(sandbox: Sandbox, pages: str) -> None:
    touch(sandbox, Daemon(sandbox), 1024, pages)


@pytest.mark.guest_only
def test_an_oom_kill_is_marked_and_its_faults_remain(sandbox: Sandbox, daemon: Daemon) -> None:
    touch(sandbox, daemon, 64, "small")
    for cgroup in (sandbox.cgroup.parent, sandbox.cgroup):
        (cgroup / "cgroup.subtree_control").write_text("+memory")
    limited = sandbox.child_cgroup("limited")
    (limited / "memory.max").write_text("48M")
    process = sandbox.spawn(workload("grow"), 256, "small", cgroup=limited)
    assert process.wait() == -signal.SIGKILL
    since = {"from_": f"{daemon.started:.3f}"}
    wait_for(lambda: re.search(r'"oom_kill"', daemon.text("timeline", kind="faults", **since)), "the mark")
    killed = [row["pid"] for row in daemon.json("processes", **since)["processes"] if row["oom_killed"]]
    assert killed == [process.pid]
    grown = daemon.wait_for_weight(40 << 20, "touch_pages", kind="faults", pid=process.pid)
    assert grown.weight("touch_pages") < 52 << 20
