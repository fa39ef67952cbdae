"""Ruby's frames: stripped builds, YJIT, fibers, the global lock, and Puma."""

import os
import re
import subprocess
import time
from pathlib import Path
from typing import Any

import pytest

from harness.daemon import Daemon, pilotlight
from harness.folded import Folded
from harness.languages import (
    FLAWED,
    RATE,
    Split,
    ask_in_turn,
    assert_split,
    assert_top_ten_agree,
    chain,
    installed,
    line_of,
    self_shares,
    unsupported_finding,
)
from harness.paths import workload_source
from harness.runtimes import conda_prefix
from harness.sandbox import Sandbox, Word

SCRIPT = workload_source("ruby_shapes.rb")
NAMES = Split("Object#descend", "Object#split", ["Store::Shop#sixty", "Store::Shop.thirty", "Store.zehn_größe"], "Object#spin")
CONDA = [pytest.param(version, marks=pytest.mark.full) for version in ("3.1", "3.2", "3.3", "3.4", "4.0")]


def ruby(version: str) -> Word:
    return "/usr/bin/ruby" if version == "debian" else conda_prefix(f"ruby={version}") / "bin" / "ruby"


@pytest.mark.guest
@pytest.mark.parametrize("version", ["debian", *CONDA])
def test_a_known_split_comes_out_with_classes_and_lines(sandbox: Sandbox, version: str) -> None:
    sandbox.spawn_ready(ruby(version), SCRIPT, "split")
    daemon = Daemon(sandbox, *RATE)
    assert assert_split(daemon, NAMES).weight("vm_exec") == 0
    lines = daemon.folded(lines=1)
    assert lines.share(rf"spin \({SCRIPT}:{line_of(SCRIPT.read_text(), 'the hot line')}\)", of=r"#spin \(") > 0.95
    assert lines.share(rf"split \({SCRIPT}:{line_of(SCRIPT.read_text(), 'shop.sixty')}\)", of="#sixty") > 0.99
    assert re.search(r"Ruby \d\.\d", daemon.text("status"))


@pytest.mark.full
@pytest.mark.parametrize("version", ["3.3", "4.0"])
def test_a_stripped_build_is_read_and_so_is_a_forked_worker(sandbox: Sandbox, version: str) -> None:
    library = (conda_prefix(f"ruby={version}") / "lib" / "libruby.so").resolve()
    stripped = sandbox.directory / "lib" / library.name
    stripped.parent.mkdir()
    (stripped.parent / "ruby").symlink_to(library.parent / "ruby")
    subprocess.run(["strip", "-o", stripped, library], check=True)
    daemon = Daemon(sandbox, *RATE)
    process = sandbox.spawn_ready(ruby(version), SCRIPT, "forked", env={**os.environ, "LD_PRELOAD": str(stripped)})
    assert str(library) not in Path(f"/proc/{process.pid}/maps").read_text()
    assert_split(daemon, NAMES)


@pytest.mark.full
@pytest.mark.parametrize("version", ["debian", "3.3", "3.4", "4.0"])
def test_yjit_changes_no_stack(sandbox: Sandbox, version: str) -> None:
    process = sandbox.spawn_ready(ruby(version), "--yjit", "--yjit-call-threshold=1", SCRIPT, "split")
    assert_split(Daemon(sandbox, *RATE), NAMES)
    assert re.search(r"xp 00000000 00:00 0 +(\[anon.*)?$", Path(f"/proc/{process.pid}/maps").read_text(), re.M)


@pytest.mark.full
@pytest.mark.parametrize("version,flags", [("debian", ""), ("3.2", ""), ("3.3", "--yjit"), ("4.0", ""), ("4.0", "--yjit")])
def test_every_way_of_calling_keeps_its_chain(sandbox: Sandbox, version: str, flags: str) -> None:
    daemon = Daemon(sandbox, *RATE)
    sandbox.spawn_ready(ruby(version), *flags.split(), SCRIPT, "mixed")
    profile = daemon.settled(4000, chain("Object#mixed"))
    assert profile.share(FLAWED) <= 0.01, profile.only(FLAWED)
    blocks = "block in Object#nested", "String#each_char", "block (2 levels) in Object#nested"
    for expected in [
        chain("Object#nested", "Hash#each_key", *blocks, "Object#spin"),
        chain("block (2 levels) in Object#mixed", "Object#fibrous", "Object#spin"),
        chain("Object#extension", "Zlib::Deflate.deflate") + ";([^;]*;)*deflate",
        chain("Object#collecting", "GC.start", "(garbage collector)"),
    ]:
        assert profile.weight(expected) >= 20, (expected, profile)
    assert profile.weight(r"#spin .*\(garbage collector\)") == 0
    daemon.wait_for_weight(1000, chain("Object#sleeper", "Kernel#sleep"), kind="offcpu")


@pytest.mark.full
@pytest.mark.parametrize("version", ["debian", "3.3", "4.0"])
def test_waits_for_the_global_lock_are_told_from_idle_ones(sandbox: Sandbox, version: str) -> None:
    sandbox.spawn_ready(ruby(version), SCRIPT, "threads")
    daemon = Daemon(sandbox, *RATE)
    daemon.wait_for_weight(500_000, chain("Object#rival"), kind="offcpu", reason="gil")
    asleep: dict[str, Any] = {"kind": "offcpu", "state": "sleeping", "from_": f"{time.time():.3f}"}
    waits = daemon.wait_for_weight(3_000_000, chain("Object#rival"), **asleep)
    assert waits.weight(chain("Object#waiter", "Thread::Queue#pop")) > 0
    gil = daemon.folded(reason="gil", **asleep)
    assert gil.weight("#rival") > 0.9 * waits.weight("#rival") and gil.share("#rival") > 0.99
    assert daemon.folded(hide_idle=1, **asleep).share("#rival") > 0.99
    assert "Object#rival" in daemon.text("wakers", reason="gil")


IDLE = """
[-> { system("sleep", "100") }, -> { `sleep 0.3` }, -> { IO.popen(%w[sleep 0.3]) {} }, -> { Queue.new.shift },
 -> { select(nil, nil, nil, 100) }, -> { select(nil, nil, nil, 0.05) }].each { |wait| Thread.new { loop(&wait) } }
puts :ready; $stdout.flush; sleep
"""
READING = """
def reader(file) = loop { file.sysread(1) }
Thread.new { reader(File.open("/dev/zero")) }
puts :ready; $stdout.flush; loop {}
"""


@pytest.mark.full
@pytest.mark.parametrize("version", ["debian", "3.3", "4.0"])
def test_a_c_method_waits_for_the_global_lock_only_to_take_it_back(sandbox: Sandbox, version: str) -> None:
    idle, reading = (sandbox.spawn_ready(ruby(version), "-e", script).pid for script in (IDLE, READING))
    daemon = Daemon(sandbox, *RATE)
    daemon.wait_for_weight(1_000_000, chain("Object#reader") + ".*sysread", kind="offcpu", reason="gil", pid=reading)
    waits = daemon.wait_for_weight(1_000_000, chain("Kernel#system"), kind="offcpu", pid=idle)
    gil = daemon.folded(kind="offcpu", reason="gil", pid=idle)
    assert gil.total < 0.01 * waits.total, gil
    assert not {"gil", "blocked"} & {finding["type"] for finding in daemon.json("findings", pid=idle)["findings"]}


@pytest.mark.full
def test_the_workers_of_puma_are_named(sandbox: Sandbox) -> None:
    (sandbox.directory / "config.ru").write_text(f'require "{SCRIPT}"\nrun ->(_) {{ descend(200, 200); [200, {{}}, []] }}\n')
    daemon = Daemon(sandbox, *RATE)
    sandbox.spawn(installed("puma"), "-q", "-w2", "-b", f"unix://{sandbox.directory}/http.sock", stdout=subprocess.DEVNULL)
    ask_in_turn(sandbox, ["/"])
    assert assert_split(daemon, NAMES).share(chain("Puma::Server#process_client"), of="#spin ") > 0.99
    assert daemon.folded(exclude="deps").weight("Puma::Server") == 0


@pytest.mark.full
def test_run_names_it(sandbox: Sandbox) -> None:
    output = sandbox.directory / "out.folded"
    assert pilotlight("run", "-o", output, "--", ruby("debian"), SCRIPT, "brief").returncode == 0
    assert Folded(output.read_text()).share(chain(NAMES.spin)) > 0.8


@pytest.mark.full
def test_an_old_version_keeps_its_native_frames_and_gets_a_finding(sandbox: Sandbox) -> None:
    sandbox.spawn_ready(ruby("2.7"), "-e", "puts :ready; $stdout.flush; loop {}")
    daemon = Daemon(sandbox, *RATE)
    assert daemon.wait_for_weight(200, "vm_exec").weight(r"_\[j\]") == 0
    assert "only 3.1 to 4.0" in unsupported_finding(daemon)


@pytest.mark.full
def test_rdoc_looks_as_it_does_to_stackprof(sandbox: Sandbox) -> None:
    installed("stackprof")
    daemon = Daemon(sandbox, *RATE)
    process = sandbox.spawn_ready(ruby("debian"), workload_source("ruby_rdoc.rb"), stdin=subprocess.PIPE)
    daemon.wait_for_weight(100, "RDoc")
    began = time.time()
    theirs = Folded(re.sub(r"\((marking|sweeping|garbage collection)\)", "(garbage collector)", process.communicate("go\n")[0]))
    ours = daemon.folded(from_=f"{began:.3f}").only(chain("Object#convert"))
    assert ours.share(FLAWED) <= 0.01
    # StackProf gives a block the name of its method.
    names = r";(?:block (?:\(\d+ levels\) )?in )?([^;]+?)(?: \([^;]*\))?_\[j\]"
    assert_top_ten_agree(self_shares(ours, names), self_shares(theirs, "(.+)"))
