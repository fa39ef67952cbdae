"""Python frames, on interpreters that were started in the ordinary way before the daemon."""

import json
import re
import shutil
import signal
import statistics
import subprocess
from pathlib import Path

import pytest

from harness.daemon import Daemon, pilotlight
from harness.folded import Folded, assert_same_top
from harness.paths import GUEST, workload_source
from harness.runtimes import conda_prefix
from harness.sandbox import Sandbox, Word
from harness.waiting import wait_for

SCRIPT = workload_source("python_shapes.py")
DEBIAN = "/usr/bin/python3"
VERSIONS: list[object] = [
    "debian",
    "3.8",
    "3.15",
    *(pytest.param(version, marks=pytest.mark.full) for version in ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14")),
]
RATE = ("--hz", 199 if GUEST else 997)
FLAWED = r"\[incomplete\]|\[truncated\]|\[python\]"
LAUNCHER = "int Py_BytesMain(int, char **); int main(int c, char **v) { return Py_BytesMain(c, v); }"


def interpreter(version: str) -> Word:
    package = f"python-freethreading={version[:-1]}" if version.endswith("t") else f"python={version}"
    return DEBIAN if version == "debian" else conda_prefix(package) / "bin" / "python3"


def versions(*default: str, full: str) -> list[object]:
    return [*default, *(pytest.param(version, marks=pytest.mark.full) for version in full.split())]


def chain(*names: str) -> str:
    """Python functions that follow each other with nothing shown in between."""
    return ";".join(rf"{re.escape(name)} \([^;]*python_shapes\.py\)_\[j\]" for name in names)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_known_split_comes_out_with_qualified_names_and_lines(sandbox: Sandbox, version: str) -> None:
    sandbox.spawn_ready(interpreter(version), SCRIPT, "split")
    daemon = Daemon(sandbox, *RATE)
    profile = daemon.settled(7000, chain("split"))
    assert profile.share(FLAWED) <= 0.02
    for name, share in [("Shop.sixty", 0.6), ("Shop.thirty", 0.3), ("zehn_größe_十", 0.1)]:
        assert profile.share(chain("<module>", "split", name, "spin")) == pytest.approx(share, abs=0.03)

    assert profile.weight("PyEval") == 0
    assert daemon.folded(include="interpreter").share("PyEval", of="spin") > 0.5
    hot_line = next(n for n, text in enumerate(SCRIPT.read_text().split("\n"), 1) if "the hot line" in text)
    assert daemon.folded(lines=1).share(rf";spin \([^;]*:{hot_line}\)", of=";spin ") > 0.4

    # DevTools counts a function's own line from 0, and the lines of its ticks from 1.
    nodes = daemon.json("profile", format="cpuprofile")["nodes"]
    spin = max((node for node in nodes if node["callFrame"]["functionName"] == "spin"), key=lambda node: node["hitCount"])
    assert spin["callFrame"]["url"].endswith(str(SCRIPT))
    assert SCRIPT.read_text().split("\n")[spin["callFrame"]["lineNumber"]].startswith("def spin(")
    assert hot_line in [ticks["line"] for ticks in spin["positionTicks"]]


@pytest.mark.parametrize("version", VERSIONS)
def test_every_way_of_calling_keeps_its_chain(sandbox: Sandbox, version: str) -> None:
    sandbox.spawn_ready(interpreter(version), SCRIPT, "mixed")
    daemon = Daemon(sandbox, *RATE)
    for expected in [
        chain("callback", "callback.<locals>.key", "spin"),
        chain("generator", "numbers", "spin"),
        chain("outer_task", "inner_task", "spin"),
        chain("extension") + ";([^;]*;)*deflate",
    ]:
        daemon.wait_for_weight(20, expected)
    daemon.wait_for_weight(1000, chain("sleeper") + ";.*nanosleep|" + chain("sleeper") + ";.*select", kind="offcpu")

    profile = daemon.settled(1000, chain("mixed", "deep", "descend"))
    assert profile.share(FLAWED) <= 0.02
    depths = {stack.count(";descend (") for stack in profile.stacks if re.search(chain("descend", "spin"), stack)}
    assert depths == {501}
    with_c = daemon.folded(include="interpreter")
    assert with_c.share(chain("callback") + ";[^(]+;callback.<locals>.key ", of="<locals>.key ") > 0.98


@pytest.mark.parametrize("version", [pytest.param(version, marks=pytest.mark.full) for version in ("3.8", "3.14")] + ["debian"])
def test_a_freed_module_does_not_lend_its_file_to_the_next(sandbox: Sandbox, version: str) -> None:
    sandbox.spawn_ready(interpreter(version), SCRIPT, "churn")
    profile = Daemon(sandbox, *RATE).settled(1000, "/made/")
    assert profile.weight(r";even [^;]*;<module> \(/made/\d*[13579]\.|;odd [^;]*;<module> \(/made/\d*[02468]\.") == 0
    assert len(set(re.findall(r"/made/\d+", "".join(profile.stacks)))) >= 3


def test_past_the_depth_limit_the_leaves_are_kept(sandbox: Sandbox) -> None:
    sandbox.spawn_ready(DEBIAN, SCRIPT, "bottomless")
    profile = Daemon(sandbox, "--hz", 199).settled(100, chain("descend", "spin"))
    # A sample from before the kernel knew the process is a copy, which the stack outgrows.
    assert profile.share(r"^[^;]*;\[truncated\];", of=";spin ") > 0.9
    assert profile.share(r"^[^;]*;\[(truncated|incomplete)\];", of=";spin ") == 1


def test_past_the_depth_limit_a_walk_that_the_host_finishes_says_so_too(sandbox: Sandbox) -> None:
    sandbox.spawn_ready(DEBIAN, SCRIPT, "bottomless")
    profile = Daemon(sandbox, "--hz", 199, "--unwind", "copy").settled(100, chain("descend", "spin"))
    assert profile.share(r"^[^;]*;\[truncated\];", of=";spin ") == 1


def test_past_the_depth_limit_a_thread_that_blocked_before_the_start_says_so_too(sandbox: Sandbox) -> None:
    process = sandbox.spawn_ready(DEBIAN, SCRIPT, "sunken")
    wait_for(lambda: "nanosleep" in Path(f"/proc/{process.pid}/wchan").read_text(), "the sleep")
    profile = Daemon(sandbox).wait_for_weight(1, chain("sink", "sleeper"), kind="offcpu")
    assert profile.share(r"^[^;]*;\[truncated\];", of=";sink ") == 1


def test_a_virtual_environment_on_a_shared_library_in_a_container(sandbox: Sandbox) -> None:
    launcher = sandbox.directory / "embedded"
    subprocess.run(["gcc", "-o", launcher, "-xc", "-", "-l:libpython3.11.so.1.0"], input=LAUNCHER, text=True, check=True)
    sandbox.run(DEBIAN, "-m", "venv", "--without-pip", "venv")
    shutil.move(launcher, sandbox.directory / "venv/bin/embedded")
    sandbox.spawn_ready("unshare", "-pmf", "--mount-proc", "venv/bin/embedded", SCRIPT, "split")
    assert Daemon(sandbox, *RATE).settled(1000, chain("split")).share(chain("<module>", "split")) >= 0.98


def test_an_interpreter_linked_into_a_program_of_another_name_is_found(sandbox: Sandbox) -> None:
    program = sandbox.directory / "gameserver"
    archive = next(Path("/usr/lib/python3.11").glob("config-*/libpython3.11.a"))
    flags = ["-no-pie", "-Wl,-E", "-xnone", str(archive), "-lm", "-lz", "-lexpat"]
    subprocess.run(["gcc", "-o", program, "-xc", "-", *flags], input=LAUNCHER, text=True, check=True)
    sandbox.spawn_ready(program, SCRIPT, "split")
    assert Daemon(sandbox, *RATE).settled(500, chain("split")).share(chain("<module>", "split")) >= 0.98


def test_a_free_threaded_build_has_lines_off_the_main_thread(sandbox: Sandbox) -> None:
    sandbox.spawn_ready(interpreter("3.14t"), SCRIPT, "threaded")
    profile = Daemon(sandbox, *RATE).settled(500, "Shop.sixty", lines=1)
    assert profile.share(r";split \([^;]*:\d+\)_\[j\];[^;]*:\d+\)_\[j\];spin \([^;]*:1[3-7]\)", of=";spin ") > 0.98


@pytest.mark.parametrize("version", versions("debian", full="3.12 3.13 3.14 3.15"))
def test_interpreters_that_call_each_other_keep_their_order(sandbox: Sandbox, version: str) -> None:
    sandbox.spawn_ready("setarch", "-R", interpreter(version), workload_source("python_interpreters.py"))
    profile = Daemon(sandbox, *RATE).settled(300, ";inner ")
    functions = {tuple(re.findall(r"([\w.<>]+) \([^;]*\)_\[j\]", stack))[-5:] for stack in profile.only(";inner ").stacks}
    assert functions == {("outer", "<module>", "middle", "<module>", "inner")}


@pytest.mark.parametrize("version", versions("debian", "3.15", full="3.12 3.13 3.14 3.14t"))
def test_interpreters_keep_their_order_before_the_collector_has_seen_them(sandbox: Sandbox, version: str) -> None:
    python = interpreter(version)
    daemon = Daemon(sandbox, *RATE)
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        sandbox.run(python, workload_source("python_interpreters.py"), "0.2")
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    profile = daemon.wait_for_weight(50, ";inner ")
    functions = {tuple(re.findall(r"([\w.<>]+) \([^;]*\)_\[j\]", stack))[-5:] for stack in profile.only(";inner ").stacks}
    assert functions == {("outer", "<module>", "middle", "<module>", "inner")}


@pytest.mark.parametrize("version", versions("3.15", full="3.12 3.13 3.14"))
def test_perf_trampolines_neither_cut_a_stack_nor_double_its_frames(sandbox: Sandbox, version: str) -> None:
    process = sandbox.spawn_ready(interpreter(version), "-X", "perf", SCRIPT, "split")
    sandbox.callback(Path(f"/tmp/perf-{process.pid}.map").unlink)
    profile = Daemon(sandbox, *RATE).settled(1000, chain("split"))
    assert profile.share("__libc_start_main;.*" + chain("<module>", "split") + r";[^;]*;spin ") >= 0.98
    assert profile.weight("py::") == 0


@pytest.mark.parametrize("version", versions("3.15", full="3.13 3.14"))
def test_the_jits_code_counts_for_its_python_function(sandbox: Sandbox, version: str) -> None:
    sandbox.spawn_ready("env", "PYTHON_JIT=1", interpreter(version), workload_source("python_jit.py"))
    profile = Daemon(sandbox, *RATE).settled(500, ";leaf ")
    assert profile.share(r"^[^;]+;(_start;)?__libc_start_main;[^[]*;<module> [^;]*;middle [^;]*;leaf ", of=";leaf ") >= 0.98
    assert profile.share(FLAWED + r"|\[anonymous\]") <= 0.02


def assert_named_throughout(profile: Folded) -> None:
    assert profile.share(FLAWED) <= 0.02
    assert profile.share(chain("<module>", "brief", "farewell", "spin_until")) > 0.05
    assert profile.weight(r"<module> \([^;]*/asyncio/") > 0, "the code of an import is freed at its end"


@pytest.mark.parametrize("version", versions("debian", "3.15", full="3.8 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t"))
def test_a_script_that_ends_before_the_collector_sees_it_is_named(sandbox: Sandbox, version: str) -> None:
    python = interpreter(version)
    daemon = Daemon(sandbox, *RATE)
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        sandbox.run(python, SCRIPT, "brief")
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    assert_named_throughout(daemon.wait_for_weight(200))


def test_run_names_short_scripts_from_first_to_last_on_a_busy_host(sandbox: Sandbox) -> None:
    for _ in range(2):
        sandbox.spawn_outside("sh", "-c", "while :; do :; done")
    script = f"for i in 1 2 3; do {DEBIAN} {SCRIPT} brief >/dev/null; done"
    assert_named_throughout(Folded(pilotlight("run", "--stacks-only=-", "--", "sh", "-c", script, cwd=sandbox.directory).stdout))


@pytest.mark.parametrize("version", versions("debian", full="3.8 3.15"))
def test_a_thread_is_found_behind_more_threads_than_a_search_could_pass(sandbox: Sandbox, version: str) -> None:
    process = sandbox.spawn_ready(interpreter(version), SCRIPT, "crowded", 4200)
    assert process.stdout and process.stdout.readline() == "crowded\n"
    profile = Daemon(sandbox, *RATE, "--disable", "offcpu").settled(500, chain("split"))
    assert profile.share(chain("crowded", "split")) >= 0.98


def test_hidden_frames_do_not_count_as_unnamed_in_query_or_convert(sandbox: Sandbox) -> None:
    """Debian's interpreter is stripped, and so is the zlib that it calls."""
    sandbox.spawn_ready(DEBIAN, SCRIPT, "library")
    sandbox.spawn_ready(DEBIAN, SCRIPT, "extension")
    daemon = Daemon(sandbox, *RATE)
    daemon.wait_for_weight(500, chain("library"))
    daemon.text("pause", "POST")
    since = f"{daemon.started - 1:.3f}"
    unnamed = pytest.approx(daemon.folded().share(r"\+0x\w+$|\[python\]_\[j\]$|\[kernel\]_\[k\]$"), abs=0.002)
    assert daemon.json("functions", from_=since)["quality"]["unnamed"] == unnamed
    assert daemon.json("functions", from_=since, include="interpreter")["quality"]["unnamed"] == unnamed
    saved = sandbox.directory / "saved"
    for format in "folded", "pprof":
        saved.write_bytes(daemon.request("/api/v1/profile", from_=since, format=format).body)
        for flags in ["--format=flat"], ["--format=flat", "--invert"]:
            assert json.loads(pilotlight("convert", saved, *flags).stdout)["quality"]["unnamed"] == unnamed
    assert daemon.json("status")["collector"]["stacks"]["unnamed_because"]["no_symbol"] > 0


def test_a_release_from_the_future_is_read_through_its_debug_offsets(sandbox: Sandbox) -> None:
    process = sandbox.spawn_ready(interpreter("3.15"), SCRIPT, "future")
    assert process.stdout and process.stdout.readline() == "3.20\n"
    daemon = Daemon(sandbox, *RATE)
    assert daemon.settled(300, chain("split")).share(chain("future", "split")) >= 0.98
    assert "CPython 3.20, which is newer" in daemon.text("status")


def test_an_unknown_version_keeps_its_native_frames_and_says_so(sandbox: Sandbox) -> None:
    sandbox.spawn_ready(interpreter("3.7"), SCRIPT, "split")
    daemon = Daemon(sandbox, *RATE)
    assert daemon.wait_for_weight(200, "PyEval_EvalFrame").weight(r"_\[j\]") == 0
    assert "only its native frames show" in daemon.text("status")


@pytest.mark.guest
@pytest.mark.arm64
def test_python_is_named_on_and_off_the_cpu(sandbox: Sandbox) -> None:
    sandbox.spawn_ready(DEBIAN, SCRIPT, "split")
    sandbox.spawn_ready(DEBIAN, SCRIPT, "sleeper")
    daemon = Daemon(sandbox, *RATE)
    daemon.wait_for_weight(20, "__libc_start_main;.*" + chain("<module>", "split", "Shop.sixty", "spin"))
    daemon.wait_for_weight(1000, chain("<module>", "sleeper"), kind="offcpu")


def self_shares(profile: Folded) -> dict[str, float]:
    """By the innermost Python function's name, without its class."""
    shares: dict[str, float] = {}
    for stack, weight in profile.stacks.items():
        for name in re.findall(r"([\w<>]+) \([^;]*\.py[:\d]*\)", stack)[-1:]:
            shares[name] = shares.get(name, 0) + weight / profile.total
    return shares


@pytest.mark.full
def test_the_hottest_functions_agree_with_py_spy(sandbox: Sandbox, tmp_path: Path) -> None:
    py_spy = conda_prefix("py-spy") / "bin" / "py-spy"
    process = sandbox.spawn_ready(DEBIAN, SCRIPT, "library")
    daemon = Daemon(sandbox, *RATE)
    ours = self_shares(daemon.settled(10000, chain("library")))
    daemon.stop()

    # After a stall py-spy catches up with a burst of samples of one place, hence the median of its runs.
    runs: list[Folded] = []
    while sum(run.total for run in runs) < 9000:
        sandbox.run(py_spy, "record", "-p", process.pid, "-d", 1, "-r", 500, "-f", "raw", "-o", tmp_path / "spy")
        runs.append(Folded((tmp_path / "spy").read_text()))
    shares = [self_shares(run) for run in runs]
    theirs = {name: statistics.median(run.get(name, 0) for run in shares) for name in set().union(*shares)}
    assert_same_top(10, ours, theirs)
