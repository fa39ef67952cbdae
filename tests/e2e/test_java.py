"""Java stacks are whole and rightly named, on JVMs that were given no flag for our sake."""

import re
import shutil
import time
from pathlib import Path
from typing import Optional

import pytest

from harness.crew import collector_status
from harness.daemon import Daemon
from harness.folded import Folded
from harness.java import classes, collector_flags, container, java_command, jdk, line_of, only_child, start_java, versions
from harness.paths import GUEST
from harness.sandbox import Sandbox, Word
from harness.short_runs import profile_on_a_busy_host
from harness.waiting import wait_for

HZ = 99 if GUEST else 3001
SAMPLES = 100 if GUEST else 3000
SPLIT_SAMPLES = 100 if GUEST else 9000  # three points are six standard errors
MIXED_UP = r"Churn\.even_.*Throwaway\d+[13579]\.|Churn\.odd_.*Throwaway\d+[02468]\."
ROOTED = r"^[^;]*;[^[].*;call_stub_\[j\];"


@pytest.fixture
def daemon(sandbox: Sandbox) -> Daemon:
    return Daemon(sandbox, "--hz", HZ)


def chain(*methods: str) -> str:
    """A pattern for frames that call one another, whether or not they were inlined."""
    return ";" + "".join(re.escape(method) + r"(_\[[ji]\])+;" for method in methods)[:-1] + "(;|$)"


def java_frames(stack: str) -> list[str]:
    return re.findall(r";([\w$.<>]+\.[\w$<>]+)(?:_\[[ji]\])+(?=;|$)", stack)


def assert_split(profile: Folded) -> None:
    assert profile.share(ROOTED + r"Split\.main") >= 0.98
    for method, share in {"sixty": 0.6, "thirty": 0.3, "ten": 0.1}.items():
        found = profile.share(chain("Split.main", "Split.round", f"Split.{method}"))
        assert found == pytest.approx(share, abs=0.2 if GUEST else 0.03), repr(profile)


def described(version: int) -> list[str]:
    """JDK 8 puts no safepoint in a counted loop, and so records nothing about one that is inlined. The
    emulator takes every sample at the head of a loop, which on arm64 lies beside another's safepoint."""
    return ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"] if version == 8 or GUEST == "arm64" else []


def main_thread(daemon: Daemon, samples: int, pattern: str = "", **query: object) -> Folded:
    """What the main thread does from now on."""
    return daemon.wait_for_weight(samples, pattern, from_=f"{time.time():.3f}", thread="^main$", **query)


@pytest.mark.parametrize("version", versions(17))
def test_inlined_methods_have_their_shares_and_lines(sandbox: Sandbox, daemon: Daemon, version: int) -> None:
    start_java(sandbox, version, *described(version), "-XX:CompileCommand=inline,Split::*", "Split")
    inlined = r"Split\.(sixty|thirty|ten)_\[i\]"
    daemon.wait_for_weight(1, inlined)

    def once_inlined() -> Optional[Folded]:
        profile = main_thread(daemon, SPLIT_SAMPLES)
        return profile if profile.share(inlined) > 0.95 else None

    assert_split(wait_for(once_inlined, "the hot methods to be inlined"))
    lines = [line_of("Split.java", name) for name in ("round", "sixty")]
    by_line = daemon.folded(lines=1)
    assert by_line.share(r";Split\.round\b[^;]*:%d\b[^;]*;Split\.sixty\b[^;]*:%d\b" % tuple(lines), of="sixty") > 0.95
    assert daemon.folded(signatures=1).share(r";Split\.sixty\(JI\)J_", of="sixty") == 1
    nodes = daemon.json("profile", format="cpuprofile")["nodes"]
    frames = {(node["callFrame"]["functionName"], Path(node["callFrame"]["url"]).name) for node in nodes}
    assert {("Split.main", "Split.java"), ("Split.sixty", "Split.java")} <= frames


@pytest.mark.parametrize("version", versions(17))
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-Xint",
        pytest.param("-Xint -XX:+PreserveFramePointer", marks=pytest.mark.full),
        pytest.param("-XX:TieredStopAtLevel=1", marks=pytest.mark.full),
        pytest.param("-XX:-Inline -XX:+PreserveFramePointer", marks=pytest.mark.full),
    ],
)
def test_every_tier_has_the_same_shares(sandbox: Sandbox, daemon: Daemon, version: int, flags: str) -> None:
    start_java(sandbox, version, *described(version), *flags.split(), "Split")
    assert_split(main_thread(daemon, SPLIT_SAMPLES))


@pytest.mark.guest
@pytest.mark.arm64
def test_a_jvm_in_a_container_that_was_running_before_the_daemon(sandbox: Sandbox) -> None:
    start_java(sandbox, 17, *described(17), "-XX:TieredStopAtLevel=1", "Split", prefix=container(4242))
    daemon = Daemon(sandbox, "--hz", HZ)
    daemon.wait_for_weight(1, r"Split\.sixty")
    assert_split(main_thread(daemon, SPLIT_SAMPLES, exclude="kernel"))
    assert "HotSpot 17" in daemon.text("status")


@pytest.mark.parametrize("version", versions(17))
@pytest.mark.parametrize("depth", [pytest.param(100, marks=pytest.mark.full), 500, 5000])
def test_deep_recursion_is_whole_or_says_that_it_was_cut(
    sandbox: Sandbox, version: int, depth: int
) -> None:
    daemon = Daemon(sandbox, "--hz", 199)
    start_java(sandbox, version, *described(version), "Deep", depth)
    daemon.wait_for_weight(1, r"Deep\.spin")
    profile = main_thread(daemon, 60, r"Deep\.spin")
    if depth < 2000:
        expected = ROOTED + r"Deep\.main_\[j\];(Deep\.descend_\[[ji]\];){%d}Deep\.spin" % depth
    else:
        expected = r"^[^;]*;\[truncated\];(Deep\.descend_\[[ji]\];){1900,}Deep\.spin"
    assert profile.share(expected, of=r"Deep\.spin") >= 0.98


@pytest.mark.parametrize("version", versions(17, 25))
def test_java_c_stubs_and_the_kernel_interleave(sandbox: Sandbox, daemon: Daemon, version: int) -> None:
    start_java(sandbox, version, *described(version), "Crossing", classes() / "libcrossing.so")
    daemon.wait_for_weight(1, r"Crossing\.calledBack")
    profile = main_thread(daemon, 1500)
    across = chain("Crossing.main", "Crossing.enterNative") + "Java_Crossing_enterNative;call_back_from_c;"
    assert profile.share(across + r".*;call_stub_\[j\];Crossing\.calledBack", of="calledBack") >= 0.98
    assert profile.share(ROOTED + r"Crossing\.main") >= 0.98
    assert profile.weight(chain("Crossing.calledBack", "Crossing$$Lambda.applyAsLong", "Crossing.lambda$calledBack$0"))
    assert profile.weight(r"calledBack[^;]*;(.*;)?jbyte_disjoint_arraycopy")
    assert profile.weight(r"Thread\.yield.*sched_yield_\[k\]")


@pytest.mark.parametrize("version", versions(17, 25))
def test_a_deoptimized_frame_keeps_its_inlining_and_line(sandbox: Sandbox, daemon: Daemon, version: int) -> None:
    flags = ["-Xbatch", "-XX:-UseOnStackReplacement", "-XX:CompileCommand=dontinline,Deoptimized::callee"]
    start_java(sandbox, version, *flags, "Deoptimized")
    daemon.wait_for_weight(1, r"Deoptimized\.callee")
    profile = main_thread(daemon, 200, lines=1)
    inlined = r"Deoptimized\.inlined[^;]*:%d[^;]*_\[i\]" % line_of("Deoptimized.java", "inlined")
    assert profile.share(ROOTED + rf"Deoptimized\.main[^;]*;Deoptimized\.victim[^;]*;{inlined};Deoptimized\.callee") > 0.98


@pytest.mark.parametrize("version", versions(17, 25))
@pytest.mark.parametrize("tier", ["-Xmixed", "-Xint"])
def test_reused_addresses_never_lend_their_names(sandbox: Sandbox, daemon: Daemon, version: int, tier: str) -> None:
    start_java(sandbox, version, tier, "-XX:ReservedCodeCacheSize=3m", "Churn", 3)
    daemon.wait_for_weight(1, r"Throwaway")
    profile = main_thread(daemon, 3000, r"Churn\.(even|odd)_")
    assert not daemon.folded().only(MIXED_UP).stacks
    assert len(set(re.findall(r"Throwaway\d+\.run", "".join(profile.stacks)))) >= 4
    assert profile.share(r"Throwaway\d+\.run|\[unloaded Java code\]", of=r"Churn\.(even|odd)_") > 0.95


@pytest.mark.parametrize("version", versions(17))
@pytest.mark.parametrize("tier", ["-Xmixed", pytest.param("-Xint", marks=pytest.mark.full)])
def test_a_stack_that_is_walked_late_is_named_from_its_own_time_or_not_at_all(sandbox: Sandbox, version: int, tier: str) -> None:
    daemon = Daemon(sandbox, "--hz", 499, "--unwind", "copy")
    start_java(sandbox, version, tier, "-XX:ReservedCodeCacheSize=3m", "Churn", 3)
    daemon.wait_for_weight(1, r"Churn\.(even|odd)_")
    profile = main_thread(daemon, 500, r"Churn\.(even|odd)_")
    assert not daemon.folded().only(MIXED_UP).stacks
    assert profile.weight(r"\[Java code, read too late\]") > 0


@pytest.mark.parametrize("version", versions(17, full=[17, 25]))
@pytest.mark.parametrize("under", ["run", "daemon"])
def test_a_short_jvm_is_named_from_first_to_last_on_a_busy_host(sandbox: Sandbox, version: int, under: str) -> None:
    profile = profile_on_a_busy_host(sandbox, under, *java_command(sandbox, version, "Brief"))
    flawed = r"\[(incomplete|anonymous|unloaded|Java code|JVM stub)"
    assert profile.share(flawed) <= 0.02, repr(profile.only(flawed))
    assert profile.share(ROOTED + r"Brief\.main") > 0.5
    assert not profile.weight(r"\[incomplete\];(flush_icache|detect_virt)_stub"), "the JVM's own C++ calls these"


def test_a_growing_code_cache_is_walked_in_the_kernel(sandbox: Sandbox, daemon: Daemon) -> None:
    flags = ["-Xbatch", "-Xnoclassgc", "-XX:TieredStopAtLevel=1", "-XX:InitialCodeCacheSize=256k", "-XX:CodeCacheExpansionSize=32k"]
    start_java(sandbox, 17, *flags, "Churn", 1_000_000)
    daemon.wait_for_weight(1, r"Throwaway")
    main_thread(daemon, SAMPLES)
    before = collector_status(daemon)["stacks"]
    main_thread(daemon, 2 * SAMPLES)
    after = collector_status(daemon)["stacks"]
    assert after["finished_on_host"] - before["finished_on_host"] < 0.02 * (after["complete"] - before["complete"])


@pytest.mark.parametrize("version", versions(25, full=[21, 25]))
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-Xint",
        pytest.param("-XX:-Inline -XX:+UseZGC", marks=pytest.mark.full),
        pytest.param("-XX:-Inline -XX:-UseCompressedOops -XX:+UseSerialGC", marks=pytest.mark.full),
        pytest.param("-XX:-Inline -XX:+IgnoreUnrecognizedVMOptions -XX:+UseCompactObjectHeaders", marks=pytest.mark.full),
        pytest.param("-XX:CompileCommand=exclude,Virtual::layer", marks=pytest.mark.full),
    ],
)
def test_a_virtual_thread_stands_whole_on_its_carrier(sandbox: Sandbox, daemon: Daemon, version: int, flags: str) -> None:
    start_java(sandbox, version, *flags.split(), "Virtual")
    daemon.wait_for_weight(1, r"Virtual\.request.*Virtual\.spin")
    profile = daemon.wait_for_weight(1500, r"Virtual\.spin", from_=f"{time.time():.3f}")
    frames = chain("Virtual.request", *12 * ["Virtual.layer"], "Virtual.task", "Virtual.spin")
    whole = ROOTED + r".*ForkJoinWorkerThread\.run.*Continuation\.enterSpecial.*" + frames
    assert profile.share(whole, of=r"Virtual\.spin") >= 0.98, repr(profile.only(rf"^(?!{whole}).*Virtual\.spin"))
    assert not profile.weight(r"Virtual\.task.*Virtual\.task")


def write_sources(directory: Path, count: int) -> None:
    """Generics, lambdas and overloads, which keep most parts of javac busy."""
    directory.mkdir()
    for number in range(count):
        methods = "".join(
            f"""Map<String, List<T>> group{i}(List<? extends T> items, C{(number + i) % count}<T> other) {{
                    try {{ return items.stream().filter(x -> x.hashCode() > {i}).map(x -> (T) x)
                        .collect(Collectors.groupingBy(x -> "k" + x + {i})); }}
                    catch (RuntimeException e) {{ return other.group{(i + 1) % 10}(items, null); }} }}"""
            for i in range(10)
        )
        text = f"import java.util.*; import java.util.stream.*; class C{number}<T extends Comparable<T>> {{{methods}}}"
        (directory / f"C{number}.java").write_text(text)


@pytest.mark.parametrize("version", versions(17))
@pytest.mark.parametrize("collector", ["G1", *(pytest.param(name, marks=pytest.mark.full) for name in ("Parallel", "Z"))])
def test_javac_is_complete(sandbox: Sandbox, version: int, collector: str) -> None:
    daemon = Daemon(sandbox, "--hz", min(HZ, 999))  # javac fills two cores, and leaves too little for more
    if (version, collector) == (8, "Z"):
        collector = "ConcMarkSweep"  # JDK 8's concurrent collector
    sources = sandbox.directory / "sources"
    write_sources(sources, 1200)  # so that it outlives the profile: names cannot be read after its exit
    flags = [f"-J{flag}" for flag in collector_flags(collector)]
    sandbox.spawn(jdk(version) / "bin" / "javac", *flags, *sorted(sources.iterdir()))
    daemon.wait_for_weight(1, r"javac\.Main\.main")
    profile = main_thread(daemon, 4000)
    whole = ROOTED + r"com\.sun\.tools\.javac\.Main\.main"
    assert profile.share(whole) >= 0.98, profile.only(f"^(?!{whole})")
    assert profile.share(r"\[unloaded|\[anonymous") < 0.005


@pytest.mark.parametrize("version", versions(17, 25))
@pytest.mark.parametrize("daemon_is_first", [True, False])
def test_blocked_threads_agree_with_jstack(sandbox: Sandbox, version: int, daemon_is_first: bool) -> None:
    early = Daemon(sandbox) if daemon_is_first else None
    process = start_java(sandbox, version, "-XX:+UsePerfData", "Blocked")
    sandbox.callback(Path(f"/tmp/.java_pid{process.pid}").unlink, missing_ok=True)
    sandbox.callback(Path(f"/tmp/hsperfdata_root/{process.pid}").unlink, missing_ok=True)
    daemon = early or Daemon(sandbox)

    def dump() -> dict[str, list[str]]:
        text = sandbox.run(jdk(version) / "bin" / "jstack", process.pid)
        threads = re.findall(r'^"(blocked-[^"]*)"(.*?)\n\n', text, re.M | re.S)
        found = {name: re.findall(r"\tat ([^(]*)\(", body)[::-1] for name, body in threads}
        return found if len(found) == 5 and all("Blocked.inner" in frames for frames in found.values()) else {}

    def ours(name: str) -> list[str]:
        profile = daemon.wait_for_weight(1, kind="offcpu", thread=f"^{name}$", from_=f"{time.time():.3f}")
        return java_frames(max(profile.stacks, key=profile.stacks.__getitem__))

    def visible(frames: list[str]) -> list[str]:
        """Leaves out what jstack hides in some releases, or spells with an address."""
        return [frame for frame in frames if "$$Lambda" not in frame]

    first = wait_for(dump)
    expected = wait_for(lambda: later if (later := dump()) == first else first.update(later), "the threads to block")
    for name, frames in expected.items():
        assert visible(ours(name)) == visible(frames), name


@pytest.mark.parametrize(
    "version, flags",
    [
        pytest.param(version, flags, marks=[] if (version, name) in quick else [pytest.mark.full], id=f"{version}-{name}")
        for quick in [{(17, "G1"), (21, "G1"), (25, "compact")}]
        for version in (8, 11, 17, 21, 25)
        for name, since, flags in [
            ("G1", 8, collector_flags("G1")),
            ("Parallel", 8, collector_flags("Parallel")),
            ("wide", 8, ["-Xmx256m", "-XX:-UseCompressedOops", "-XX:-UseCompressedClassPointers"]),
            ("Z", 11, collector_flags("Z")),
            ("generational", 21, [*collector_flags("Z"), "-XX:+ZGenerational"]),
            ("compact", 25, [*collector_flags("G1"), "-XX:+UseCompactObjectHeaders"]),
        ]
        if version >= since
    ],
)
def test_threads_have_their_java_names(sandbox: Sandbox, version: int, flags: list[str]) -> None:
    daemon = Daemon(sandbox, "--hz", 499)
    process = start_java(sandbox, version, *flags, "Named", prefix=container(4242))
    for name in ["before-it-was-given-another-name", "café-crème-in-latin-one", "线程-🚀-outside-latin-one"]:
        daemon.wait_for_weight(1, rf"^java;{name};.*Named\.work", group="thread")
    assert process.stdin
    print(file=process.stdin, flush=True)
    daemon.wait_for_weight(1, r"Named\.work", thread="^after-it-was-given-another-name$")
    pools = daemon.wait_for_weight(1, group="pool", thread="^payment-gateway-worker-[12]$")
    assert len({stack.split(";")[1] for stack in pools.stacks}) == 1
    workers = daemon.wait_for_weight(200, r"Named\.work", from_=f"{time.time():.3f}")
    assert workers.share(r"^java;(?!\[).*;java\.lang\.Thread\.run_", of=r"Named\.work") >= 0.98
    daemon.wait_for_weight(1, kind="wall", thread=r"^C[12] CompilerThread\d+$")
    daemon.wait_for_weight(1, kind="wall", thread=r"GC Thread#|^[XZ]Worker|^Gang worker")
    threads = daemon.json("scheduler", pid=only_child(process))["threads"]
    assert "payment-gateway-worker-2" in {thread["name"] for thread in threads}


def test_an_unreadable_jvm_falls_back_to_its_perf_map(sandbox: Sandbox, daemon: Daemon) -> None:
    """A copy of libjvm.so in which one field has another name stands for a future JDK."""
    home = sandbox.directory / "future"
    shutil.copytree(jdk(17), home, ignore=shutil.ignore_patterns("jmods", "*.jsa", "src.zip", "docs", "legal", "man", "security"))
    library = home / "lib" / "server" / "libjvm.so"
    library.write_bytes(library.read_bytes().replace(b"_orig_pc_offset\0", b"_orig_pc_offseT\0"))
    flags: list[Word] = ["-XX:+PreserveFramePointer", "-XX:-UsePerfData", "-cp", classes()]
    process = sandbox.spawn(home / "bin" / "java", *flags, "Split")
    sandbox.callback(Path(f"/tmp/perf-{process.pid}.map").unlink, missing_ok=True)
    wait_for(lambda: "VMStructs lack nmethod::_orig_pc_offset" in daemon.text("status"), "status to say why")

    def has_names() -> bool:
        sandbox.run(jdk(17) / "bin" / "jcmd", process.pid, "Compiler.perfmap")
        return daemon.folded().weight(r"long Split\.(round|sixty)|void Split\.main") > 0

    sandbox.callback(Path(f"/tmp/.java_pid{process.pid}").unlink, missing_ok=True)
    wait_for(has_names, "names from the perf map")
