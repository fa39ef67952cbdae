"""JavaScript frames, on Node.js processes that were started in the ordinary way before the daemon."""

import bisect
import collections
import itertools
import json
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness.crew import collector_status
from harness.daemon import Daemon, pilotlight
from harness.folded import Folded
from harness.paths import GUEST, PILOTLIGHT, ROOT, workload_source
from harness.runtimes import conda_prefix, npm_prefix
from harness.sandbox import Sandbox, Word
from harness.short_runs import profile_on_a_busy_host
from harness.waiting import wait_for

SCRIPT = workload_source("node_shapes.mjs")
VERSIONS: list[object] = ["20", "26", *(pytest.param(version, marks=pytest.mark.full) for version in ("22", "24"))]
RATE = ("--hz", 199 if GUEST else 997)
SELF, TOTAL = slice(-1, None), slice(None)
FLAWED = r"\[incomplete\]|\[truncated\]|\[javascript\]|\[generated code\]"


def node(version: str) -> Path:
    """"own" is the machine's, unless that is older than any we read, as Debian 12's is."""
    if version == "own":
        own = subprocess.check_output(["node", "-p", "process.execPath + ' ' + parseInt(process.versions.node)"], text=True)
        path, _, major = own.rpartition(" ")
        return Path(path) if int(major) >= 20 else node("20")
    return conda_prefix(f"nodejs={version}") / "bin" / "node"


def chain(*names: str, mark: str = "") -> str:
    """Functions of the workload that follow each other, each with the line of its definition."""
    lines = SCRIPT.read_text().split("\n")

    def frame(name: str) -> str:
        defined = rf"(function|const) {name}\b|^  {name}\(\) {{"
        line = next(number for number, text in enumerate(lines, 1) if re.search(defined, text))
        return rf"{re.escape(mark)}{name} {re.escape(str(SCRIPT))}:{line}_\[[ji]\]"

    return ";".join(map(frame, names))


@pytest.mark.parametrize("version", ["own", *VERSIONS])
def test_a_known_split_comes_out_through_inlining(sandbox: Sandbox, version: str) -> None:
    sandbox.spawn_ready(node(version), SCRIPT, "split")
    daemon = Daemon(sandbox, *RATE)
    profile = daemon.settled(7000, r";spin [^;]*_\[i\]")
    assert profile.share(FLAWED) <= 0.02
    for name, share in [("sixty", 0.6), ("thirty", 0.3), ("zehn_größe_十", 0.1)]:
        assert profile.share("_start;.*" + chain("split", "round", name, "spin")) == pytest.approx(share, abs=0.03)
    assert daemon.folded(split_tiers=1).share(chain("spin", mark="*"), of="spin ") > 0.5


TIERS = {"~": ["--max-opt=0"], "^": ["--max-opt=1", "--always-sparkplug"], "+": ["--max-opt=2", "--maglev"]}


@pytest.mark.parametrize("version", VERSIONS)
def test_each_tier_is_named_and_marked(sandbox: Sandbox, version: str) -> None:
    has_maglev = sandbox.run(node(version), "-p", "process.config.variables.v8_enable_maglev").strip() == "1"
    assert has_maglev or int(version) < 24
    marks = [mark for mark in TIERS if mark != "+" or has_maglev]
    pids = {mark: sandbox.spawn_ready(node(version), *TIERS[mark], SCRIPT, "split").pid for mark in marks}
    daemon = Daemon(sandbox, *RATE)
    for mark, pid in pids.items():
        profile = daemon.settled(600, "sixty", pid=pid, split_tiers=1)
        assert profile.share(FLAWED) <= 0.02
        assert profile.share(chain("spin", mark=mark)) > 0.9


def test_functions_that_maglev_inlined_are_frames_of_their_own(sandbox: Sandbox) -> None:
    sandbox.spawn_ready(node("26"), *TIERS["+"], SCRIPT, "split")
    profile = Daemon(sandbox, *RATE).settled(4000, r";spin [^;]*_\[i\]")
    assert profile.share(chain("round", "sixty", "spin"), of=";spin ") == pytest.approx(0.6, abs=0.04)


@pytest.mark.parametrize("version", VERSIONS)
def test_builtins_native_code_and_workers_are_in_their_places(sandbox: Sandbox, version: str) -> None:
    sandbox.spawn_ready(node(version), SCRIPT, "mixed")
    daemon = Daemon(sandbox, *RATE)
    for expected in [
        "uv_run;.*;listOnTimeout node:internal/timers:.*" + chain("tick", "matching") + ";.*RegExp",
        chain("hashing") + ";pbkdf2Sync node:internal/crypto/pbkdf2:.*node::crypto::",
        chain("sorting") + r";sort_\[j\];.*" + chain("compare", "spin"),
    ]:
        daemon.wait_for_weight(20, expected)
    daemon.wait_for_weight(1000, "uv_run;.*epoll", kind="offcpu")

    profile = daemon.settled(1000, chain("deep", "descend"))
    assert profile.share(FLAWED) <= 0.02
    assert profile.share("Worker::Run;.*" + chain("deep") + f"(;{chain('descend')}){{501}};spin ", of="descend") > 0.95
    members = {"app": "node_shapes", "core": "node:internal", "nativeJS": ";sort_", "regexp": ";RegExp_", "v8": ";v8::internal::", "nativeC": ";uv_run"}
    for category in members:
        text = "".join(daemon.folded(exclude=category).stacks)
        assert [name for name, member in members.items() if member not in text] == [category]


@pytest.mark.parametrize("version", VERSIONS)
def test_names_stay_right_while_code_is_freed_and_its_addresses_reused(sandbox: Sandbox, version: str) -> None:
    sandbox.spawn_ready(node(version), "--expose-gc", SCRIPT, "churn")
    profile = Daemon(sandbox, *RATE).settled(2000, r"leaf\d+ ")
    assert len({name for stack in profile.stacks for name in re.findall(r"leaf\d+", stack)}) > 50
    assert profile.share(r";caller(\d+) [^;]*;leaf\1 ", of=r";caller\d+ [^;]*;leaf\d+ ") > 0.98


def build_wasm(sandbox: Sandbox, *flags: str) -> Path:
    module = sandbox.directory / "filter.wasm"
    link = "-Wl,--no-entry,--export=transcode,--allow-undefined"
    sandbox.run("clang", "--target=wasm32", "-O1", "-nostdlib", "-fuse-ld=lld", link, *flags, "-o", module, workload_source("wasm/filter.c"))
    return module


@pytest.mark.parametrize("version", VERSIONS)
def test_webassembly_has_its_names_between_its_javascript_callers_and_callees(sandbox: Sandbox, version: str) -> None:
    sandbox.spawn_ready(node(version), SCRIPT, "upload", build_wasm(sandbox))
    profile = Daemon(sandbox, *RATE).settled(4000, r";blur \[wasm\]")
    assert profile.share(FLAWED) <= 0.02, repr(profile.only(FLAWED))
    transcode = chain("upload") + r";(.*;)?transcode \[wasm\]_\[j\];"
    assert profile.share(transcode + "blur ", of=";(blur|sharpen) ") == pytest.approx(0.75, abs=0.04)
    assert profile.share(transcode + "(.*;)?" + chain("progress"), of=";progress ") > 0.98


def test_stripped_webassembly_has_its_exported_names_and_its_numbers(sandbox: Sandbox) -> None:
    sandbox.spawn_ready(node("26"), SCRIPT, "upload", build_wasm(sandbox, "-Wl,--strip-all"))
    Daemon(sandbox, *RATE).wait_for_weight(100, r";transcode \[wasm\]_\[j\];wasm-function\[2\] wasm://wasm/\w+_")


def test_a_minified_bundle_has_a_frame_for_each_function_and_real_names_from_its_source_map(sandbox: Sandbox) -> None:
    source = workload_source("shop.mjs")
    terser = npm_prefix("terser@5.44.0") / "node_modules/terser/bin/terser"
    for name in "bare", "mapped":
        flags = ["--source-map"] if name == "mapped" else []
        sandbox.run(node("own"), terser, source, "--module", "--mangle", *flags, "-o", sandbox.directory / f"{name}.mjs")
    bare, mapped = (sandbox.spawn_ready(node("own"), f"{name}.mjs").pid for name in ("bare", "mapped"))
    daemon = Daemon(sandbox, *RATE)
    daemon.wait_for_weight(1, "priceCart", pid=mapped)
    daemon.wait_for_weight(1, r"bare\.mjs:1:\d+", pid=bare)
    since = f"{time.time():.3f}"

    leaves: collections.Counter[str] = collections.Counter()
    for stack, weight in daemon.wait_for_weight(400, pid=bare, from_=since).stacks.items():
        leaves.update({leaf: int(weight) for leaf in re.findall(r"bare\.mjs:1:\d+", stack)[-1:]})
    assert sum(weight > 0.1 * leaves.total() for weight in leaves.values()) == 5

    profile = daemon.wait_for_weight(400, pid=mapped, from_=since)
    lines = source.read_text().split("\n")
    for name, text in [("priceCart", "function priceCart"), ("addTax", "const addTax"), ("round", "const round"), ("(anonymous)", "push(() =>"), ("(anonymous)", "push(function")]:
        line = next(number for number, line in enumerate(lines, 1) if text in line)
        assert profile.share(rf";serve [^;]*;{re.escape(f'{name} {source}:{line}')}(:\d+)?_") > 0.1, repr(profile)
    assert not profile.weight(r"mapped\.mjs:1:")


DENO_ENVIRONMENT = ("env", "DENO_NO_UPDATE_CHECK=1", "DENO_DIR=cache")


def test_run_names_deno_from_its_first_sample_and_leaves_no_file(sandbox: Sandbox) -> None:
    deno = conda_prefix("deno") / "bin" / "deno"
    profile = Folded(sandbox.run(*DENO_ENVIRONMENT, PILOTLIGHT, "run", "--stacks-only=-", "--", deno, "run", SCRIPT, "brief"))
    assert profile.share(r"\[anonymous\]|\[incomplete\]") <= 0.05
    assert profile.share(r";brief [^;]*node_shapes\.mjs:\d+_") > 0.3
    assert not list(sandbox.directory.glob("isolate-*"))


@pytest.mark.parametrize("name", ["deno", "node"])
def test_a_perf_map_that_run_asks_for_adds_nothing_to_the_output(sandbox: Sandbox, name: str) -> None:
    (sandbox.directory / "hello.js").write_text("console.log('hello')")
    program = conda_prefix("deno") / "bin" / "deno" if name == "deno" else node("own")
    assert sandbox.run(*DENO_ENVIRONMENT, PILOTLIGHT, "run", "--disable=node", "--", program, "hello.js") == "hello\n"
    assert not list(sandbox.directory.glob("*.log"))


def test_run_knows_deno_under_another_name(sandbox: Sandbox) -> None:
    shutil.copy(conda_prefix("deno") / "bin" / "deno", sandbox.directory / "shop")
    environment = (*DENO_ENVIRONMENT, f"LD_LIBRARY_PATH={conda_prefix('deno') / 'lib'}")
    profile = Folded(sandbox.run(*environment, PILOTLIGHT, "run", "--stacks-only=-", "--", "./shop", "run", SCRIPT, "brief"))
    assert profile.share(r";brief [^;]*node_shapes\.mjs:\d+_") > 0.3


def test_run_says_why_bun_is_unnamed(sandbox: Sandbox) -> None:
    bun = conda_prefix("bun") / "bin" / "bun"
    result = pilotlight("run", "--stacks-only=-", "--", bun, "run", SCRIPT, "brief", cwd=sandbox.directory)
    assert result.stderr.count("JavaScriptCore") == 1


@pytest.mark.parametrize("name, reason", [("deno", "DENO_V8_FLAGS=--perf-basic-prof"), ("bun", "JavaScriptCore")])
def test_status_says_why_deno_and_bun_are_unnamed_whatever_they_are_called(sandbox: Sandbox, name: str, reason: str) -> None:
    shutil.copy(conda_prefix(name) / "bin" / name, sandbox.directory / "shop")
    libraries = f"LD_LIBRARY_PATH={conda_prefix(name) / 'lib'}"
    sandbox.spawn_ready(*DENO_ENVIRONMENT, libraries, "./shop", "run", SCRIPT, "split")
    daemon = Daemon(sandbox)
    wait_for(lambda: reason in daemon.text("status"), "status to say why")
    assert [found["runtime"] for found in collector_status(daemon)["stacks"]["runtimes"]] == [name]


@pytest.mark.parametrize("version", ["own", pytest.param("26", marks=pytest.mark.full)])
@pytest.mark.parametrize("under", ["run", "daemon"])
def test_a_short_script_is_named_from_first_to_last_on_a_busy_host(sandbox: Sandbox, version: str, under: str) -> None:
    profile = profile_on_a_busy_host(sandbox, under, node(version), SCRIPT, "brief")
    flawed = FLAWED + r"|\[anonymous\]"
    assert profile.share(flawed) <= 0.02, repr(profile.only(flawed))
    assert profile.share(chain("brief")) > 0.5


def test_a_build_that_hides_its_layout_falls_back_to_its_perf_map(sandbox: Sandbox) -> None:
    library = next(node("20").parents[1].glob("lib/libnode.so.*"))
    # The dynamic linker finds symbols by hash and name, so only those that nothing binds may change.
    (sandbox.directory / library.name).write_bytes(library.read_bytes().replace(b"v8dbg_Smi", b"v8xxx_Smi"))
    private_tmp = 'mount -t tmpfs tmp /tmp && exec "$@"'
    preload = f"LD_PRELOAD=./{library.name}"
    command = ("env", preload, node("20"), "--perf-basic-prof", "--input-type=module", "-", "split")
    with SCRIPT.open() as source:
        sandbox.spawn_ready("unshare", "-pmf", "--mount-proc", "sh", "-c", private_tmp, "sh", *command, stdin=source)
    daemon = Daemon(sandbox, *RATE)
    daemon.wait_for_weight(200, r";\W?(split|round|spin) ")
    assert "names come from its perf map" in daemon.text("status")


@pytest.mark.guest
@pytest.mark.arm64
def test_javascript_is_named_on_and_off_the_cpu_in_a_container(sandbox: Sandbox) -> None:
    for shape in ("split", "blocked"):
        sandbox.spawn_ready("unshare", "-pmf", "--mount-proc", node("own"), SCRIPT, shape)
    daemon = Daemon(sandbox, *RATE)
    daemon.wait_for_weight(20, ";__libc_start_main.*" + chain("split", "round", "sixty", "spin"))
    daemon.wait_for_weight(1000, chain("blocked"), kind="offcpu")


def shares(profile: Folded, frames: slice) -> dict[str, float]:
    """Of the compiler's functions, by their line. V8's own profiler gives the collector no caller, and does
    not see itself write its file at the exit."""
    weights: dict[str, float] = {}
    whole = 0.0
    for stack, weight in profile.stacks.items():
        lines = re.findall(r"tsc\.js:(\d+)", stack)
        if lines and not re.search(r"CollectGarbage|garbage collector|;exit node:internal/process", stack):
            whole += weight
            for line in set(lines[frames]):
                weights[line] = weights.get(line, 0) + weight
    return {line: weight / whole for line, weight in weights.items()}


def follow_cpu_time(process: "subprocess.Popen[str]") -> list[tuple[float, float]]:
    """Pairs of V8's clock and the main thread's CPU time, both in microseconds, until the process ends."""
    readings = []
    while process.poll() is None:
        readings.append((time.monotonic() * 1e6, int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e3))
        time.sleep(0.03)
    assert process.returncode == 0
    return readings


def weigh_by_cpu_time(path: Path, readings: list[tuple[float, float]]) -> None:
    """V8 weighs its samples by the wall clock, so on a busy host a function is charged for the time that others had
    the CPU. Here the samples between two readings share the CPU time between them."""
    profile = json.loads(path.read_text())
    times = list(itertools.accumulate(profile["timeDeltas"], initial=profile["startTime"]))[1:]
    windows = [bisect.bisect(readings, (when, 0)) for when in times]
    counts = collections.Counter(windows)
    weights = [(readings[i][1] - readings[i - 1][1]) / counts[i] if 0 < i < len(readings) else 0 for i in windows]
    path.write_text(json.dumps(profile | {"timeDeltas": [0, *weights[:-1]], "endTime": profile["startTime"] + sum(weights)}))


@pytest.mark.parametrize("version", ["own", "24"])
@pytest.mark.full
def test_the_hottest_functions_of_tsc_agree_with_nodes_own_profiler(sandbox: Sandbox, version: str) -> None:
    daemon = Daemon(sandbox, *RATE)
    # Once node's file has been read, so that a slow machine does not give up on the first stacks.
    warm_up = sandbox.spawn_ready(node(version), SCRIPT, "split")
    daemon.settled(5, chain("split"))
    warm_up.kill()
    subprocess.run(["make", "-s", "node_modules/.development"], cwd=ROOT, check=True)
    compiler: list[Word] = [ROOT / "node_modules/typescript/bin/tsc", "--noEmit", "--skipLibCheck", "false", "-p", ROOT / "ui"]
    process = sandbox.spawn(node(version), "--cpu-prof", "--cpu-prof-interval=500", "--cpu-prof-name=v8.cpuprofile", *compiler)
    weigh_by_cpu_time(sandbox.directory / "v8.cpuprofile", follow_cpu_time(process))
    wait_for(lambda: not collector_status(daemon)["stacks"]["waiting"], "the last stacks to get their names")
    ours = daemon.folded(thread="^(node|MainThread)$")
    assert ours.share(FLAWED, of="tsc.js") <= 0.02, repr(ours.only(FLAWED))
    assert daemon.folded(exclude="deps").weight("tsc.js") == 0
    theirs = Folded(pilotlight("convert", sandbox.directory / "v8.cpuprofile", "--format=folded").stdout)
    # In a builtin without a frame, V8's profiler skips the function and charges its caller.
    for count, frames in (10, SELF), (100, TOTAL):
        both = shares(ours, frames), shares(theirs, frames)
        hottest = {line for side in both for line in sorted(side, key=side.__getitem__)[-count:]}
        assert len(hottest) >= count
        assert {line: both[0].get(line, 0) for line in hottest} == pytest.approx({line: both[1].get(line, 0) for line in hottest}, abs=0.03)
