"""Python frames, on interpreters that were started in the ordinary way before the daemon."""

import re
import shutil
import statistics
import subprocess
from pathlib import Path

import pytest

from harness.daemon import Daemon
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
    "3.14",
    *(pytest.param(version, marks=pytest.mark.full) for version in ("3.9", "3.10", "3.11", "3.12", "3.13")),
]
RATE = ("--hz", 199 if GUEST else 997)
FLAWED = r"\[incomplete\]|\[truncated\]|\[python\]"
LAUNCHER = "int Py_BytesMain(int, char **); int main(int c, char **v) { return Py_BytesMain(c, v); }"


def interpreter(version: str) -> Word:
    return DEBIAN if version == "debian" else conda_prefix(f"python={version}") / "bin" / "python3"


def chain(*names: str) -> str:
    """Python functions that follow each other with nothing shown in between."""
    return ";".join(rf"{re.escape(name)} \([^;]*python_shapes\.py\)_\[j\]" for name in names)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_known_split_comes_out_with_qualified_names_and_lines(sandbox: Sandbox, version: str) -> None:
    sandbox.spawn_ready(interpreter(version), SCRIPT, "split")
    daemon = Daemon(sandbox, *RATE)
    profile = daemon.settled(4000, chain("split"))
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


def test_the_hottest_functions_agree_with_py_spy(sandbox: Sandbox, tmp_path: Path) -> None:
    py_spy = conda_prefix("py-spy") / "bin" / "py-spy"
    process = sandbox.spawn_ready(DEBIAN, SCRIPT, "library")
    daemon = Daemon(sandbox, *RATE)
    ours = self_shares(daemon.settled(5000, chain("library")))
    daemon.stop()

    # After a stall py-spy catches up with a burst of samples of one place, hence the median of its runs.
    runs: list[Folded] = []
    while sum(run.total for run in runs) < 3400:
        sandbox.run(py_spy, "record", "-p", process.pid, "-d", 1, "-r", 500, "-f", "raw", "-o", tmp_path / "spy")
        runs.append(Folded((tmp_path / "spy").read_text()))
    shares = [self_shares(run) for run in runs]
    theirs = {name: statistics.median(run.get(name, 0) for run in shares) for name in set().union(*shares)}
    assert_same_top(10, ours, theirs)
