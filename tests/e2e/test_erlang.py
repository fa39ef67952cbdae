"""Erlang's and Elixir's frames. Debian's VM is stripped."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.daemon import Daemon, pilotlight
from harness.folded import Folded
from harness.languages import FLAWED, RATE, Split, assert_split, chain, installed, line_of, unsupported_finding
from harness.paths import workload_source
from harness.runtimes import conda_prefix
from harness.sandbox import Sandbox

SOURCE = workload_source("erlang_shapes.erl")
CONDA = [pytest.param(version, marks=pytest.mark.full) for version in ("25", "26", "27", "28", "29")]


def own(*functions: str) -> list[str]:
    return [f"erlang_shapes:{function}" for function in functions]


NAMES = Split("erlang_shapes:descend/1", "erlang_shapes:split/1", own("sixty/1", "thirty/1", "zehn_größe/1"), "erlang_shapes:spin/2")


def start(sandbox: Sandbox, version: str, mode: str, *flags: str) -> int:
    directory = Path("/usr/bin") if version == "debian" else conda_prefix(f"erlang={version}") / "bin"
    environment = {**os.environ, "HOME": str(sandbox.directory)}
    subprocess.run([directory / "erlc", "-o", sandbox.directory, SOURCE], check=True, env=environment)
    return sandbox.spawn_ready(directory / "erl", *flags, "-noinput", "-s", "erlang_shapes", mode, env=environment).pid


@pytest.mark.guest
@pytest.mark.parametrize("version", ["debian", *CONDA])
def test_a_known_split_comes_out_with_arities_and_lines(sandbox: Sandbox, version: str) -> None:
    start(sandbox, version, "split")
    daemon = Daemon(sandbox, *RATE)
    assert_split(daemon, NAMES)
    line = line_of(SOURCE.read_text(), "the first call")
    assert daemon.folded(lines=1).share(rf"split/1 \([^;]*{SOURCE.name}:{line}\)", of=":sixty/") > 0.99
    assert re.search(r"Erlang/OTP \d\d", daemon.text("status"))


@pytest.mark.full
@pytest.mark.parametrize("version,flags", [("debian", ""), ("27", "+JPperf fp"), ("27", "+JMsingle true"), ("29", "")])
def test_every_way_of_calling_keeps_its_chain(sandbox: Sandbox, version: str, flags: str) -> None:
    daemon = Daemon(sandbox, *RATE)
    start(sandbox, version, "mixed", *flags.split())
    profile = daemon.settled(6000, chain(*own("mix/0")))
    assert profile.share(FLAWED) <= 0.01, profile.only(FLAWED)
    for expected in [
        chain(*own("callback/0"), "lists:map/2", *own("-callback/0-fun-0-/1", "spin/2")),
        chain(*own("mix/0", "builtin/0")) + ";.*(?i:md5)",
        chain(*own("mix/0", "collecting/2")) + ";.*garbage_collect",
        chain(*own("mix/0", "alternating/1", "wide/4")),
    ]:
        assert profile.weight(expected) >= 20, (expected, profile)
    assert profile.weight("narrow.*wide") == 0, profile.only("narrow.*wide")


@pytest.mark.full
def test_code_in_many_small_blocks_is_all_read(sandbox: Sandbox) -> None:
    """For perf's sake, the JIT maps its code that way."""
    pid = start(sandbox, "debian", "split", "+JPperf", "map")
    sandbox.callback(Path(f"/tmp/perf-{pid}.map").unlink, missing_ok=True)
    assert_split(Daemon(sandbox, *RATE), NAMES)


@pytest.mark.full
def test_schedulers_without_work_are_idle(sandbox: Sandbox) -> None:
    start(sandbox, "debian", "split")
    daemon = Daemon(sandbox, *RATE)
    waits = daemon.wait_for_weight(5_000_000, "erts_schedule", kind="offcpu", state="sleeping")
    assert waits.share(FLAWED) <= 0.01, waits.only(FLAWED)
    assert daemon.folded(kind="offcpu", state="sleeping", hide_idle=1).total < 0.01 * waits.total


@pytest.mark.full
def test_a_purged_module_does_not_lend_its_name_to_the_next(sandbox: Sandbox) -> None:
    start(sandbox, "debian", "reloading")
    profile = Daemon(sandbox, *RATE).settled(3000, ":run/0")
    assert profile.weight("even.*;bbb:|odd.*;aaa:") == 0
    assert profile.share("even.*;aaa:|odd.*;bbb:", of=":spin/") > 0.9


@pytest.mark.full
def test_an_old_version_keeps_its_native_frames_and_gets_a_finding(sandbox: Sandbox) -> None:
    start(sandbox, "24", "split")
    daemon = Daemon(sandbox, *RATE)
    assert daemon.wait_for_weight(200).weight("erlang_shapes") == 0
    assert "only 25 and later" in unsupported_finding(daemon)


@pytest.mark.full
def test_run_names_mix_as_it_compiles_a_project(sandbox: Sandbox) -> None:
    environment = {**os.environ, "HOME": str(sandbox.directory), "LANG": "C.UTF-8"}
    sandbox.run(installed("mix"), "new", "shop", env=environment)
    project = sandbox.directory / "shop"
    for number in range(30):
        functions = "".join(f"def f{n}(list), do: for(x <- list, x > {n}, into: %{{}}, do: {{x, inspect(x)}})\n" for n in range(100))
        (project / "lib" / f"part{number}.ex").write_text(f"defmodule Part{number} do\n{functions}end\n")
    output = sandbox.directory / "out.folded"
    assert pilotlight("run", "-o", output, "--", "mix", "compile", cwd=project, env=environment).returncode == 0
    # This leaves out the VM's start, and the modules that Elixir's compiler purges as soon as they have run.
    profile = Folded(re.sub(r"(elixir_compiler:[^;]*)(;\[erlang\]_\[j\])+", r"\1", output.read_text())).only(r":\S+/\d")
    assert profile.share(FLAWED) <= 0.01, profile.only(FLAWED)
    assert profile.share(";compile:") > 0.3 and profile.weight(r";Elixir\.\S+ \(lib/\S+\.ex\)")
