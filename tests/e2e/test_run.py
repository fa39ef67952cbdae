"""`run` and `record`: one command to a folder of results, with the command left as it would be."""

import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest

from harness.convert import weights
from harness.folded import Folded
from harness.paths import PILOTLIGHT, workload
from harness.runtimes import conda_prefix
from harness.sandbox import Sandbox, Word
from harness.waiting import PATIENCE_SECONDS, wait_for

NOBODY = 65534
SPINNER_A, SPINNER_B = workload("spinner_a"), workload("spinner_b")
APP_JS = """
function hot() { const end = process.cpuUsage().user + 1e6; while (process.cpuUsage().user < end) for (let i = 0; i < 1e6; i++); }
hot();
console.log(process.execArgv);
"""


def start(sandbox: Sandbox, *words: Word, **options: Any) -> "subprocess.Popen[str]":
    options.setdefault("stderr", subprocess.PIPE)
    return sandbox.spawn(PILOTLIGHT, *words, **options)


def finish(process: "subprocess.Popen[str]", status: int = 0, text: str = "") -> tuple[str, str]:
    output, messages = process.communicate(text or None, timeout=PATIENCE_SECONDS)
    assert process.returncode == status, messages
    return output, messages


def stacks_in(folder: Path) -> Folded:
    (path,) = folder.glob("stacks.*.out")
    return Folded(path.read_text())


def test_the_folder_has_every_result_and_they_agree(sandbox: Sandbox) -> None:
    script = f"echo $$; {SPINNER_A} 1500; {SPINNER_B} 500"
    output, messages = finish(start(sandbox, "run", "sh", "-c", script))
    pid = int(output)
    folder = sandbox.directory / f"profile-{pid}"
    assert sorted(os.listdir(folder)) == [
        f"cpu-tenancy-{pid}.svg",
        "flamegraph-small.png",
        "flamegraph.html",
        "flamegraph.svg",
        "profile.cpuprofile",
        "profiles.db",
        f"scheduler-profile-{pid}.svg",
        f"stacks.{pid}.json",
        f"stacks.{pid}.out",
    ]
    assert f"file://{folder}/flamegraph.html" in messages

    stacks = stacks_in(folder)
    assert stacks.total == pytest.approx(2 * 997, rel=0.1)
    assert stacks.share("^spinner_a;_start;.*main;spin_in_a") == pytest.approx(0.75, abs=0.03)
    assert json.loads((folder / f"stacks.{pid}.json").read_text())["value"] == stacks.total
    assert Folded(sandbox.run(PILOTLIGHT, "query", "--db", folder / "profiles.db")).weight("spin_in_b") == stacks.weight("spin_in_b")
    for picture in folder.glob("*.svg"):
        assert "spinner_b" in "".join(ElementTree.parse(picture).getroot().itertext()), picture

    timed = json.loads((folder / "profile.cpuprofile").read_text())
    callers = {child: node["callFrame"]["functionName"] for node in timed["nodes"] for child in node["children"]}
    spins = [callers[sample] for sample in timed["samples"] if callers[sample].startswith("spin_in")]
    assert spins == sorted(spins) and len(set(spins)) == 2
    assert sum(timed["timeDeltas"]) == pytest.approx(stacks.total * 1e6 / 997, rel=0.001)


def test_the_command_keeps_its_input_output_and_status(sandbox: Sandbox) -> None:
    script = 'read word; echo "$word"; grep -E "Sig(Blk|Ign)" /proc/self/status; ls /proc/$$/fd; exit 7'
    output, _ = finish(start(sandbox, "run", "--", "sh", "-c", script, stdin=subprocess.PIPE), 7, "hello\n")
    alone = subprocess.run(["sh", "-c", script], input="hello\n", capture_output=True, text=True)
    assert output == alone.stdout


def test_a_command_that_cannot_start_leaves_nothing(sandbox: Sandbox) -> None:
    assert "no-such-command" in finish(start(sandbox, "run", "no-such-command"), 127)[1]
    finish(start(sandbox, "run", "passwd", env={"PATH": "/etc"}), 126)
    assert "--output-dir" in finish(start(sandbox, "run", "--output-dir", "/proc/nope", "touch", "ran"), 1)[1]
    assert os.listdir(sandbox.directory) == []


def test_ctrl_c_ends_the_command_and_the_results_are_written(sandbox: Sandbox) -> None:
    keyboard, terminal = pty.openpty()
    sandbox.callback(os.close, keyboard)
    script = f"test -t 0 && {SPINNER_A} 300 && echo ready && exec {SPINNER_B} 0"
    process = sandbox.spawn("setsid", "--ctty", PILOTLIGHT, "run", "--output-dir", "out", "sh", "-c", script, stdin=terminal)
    os.close(terminal)
    assert process.stdout and process.stdout.readline() == "ready\n"
    os.write(keyboard, b"\x03")
    assert process.wait(PATIENCE_SECONDS) == 128 + signal.SIGINT
    assert stacks_in(sandbox.directory / "out").weight("spin_in_a") > 250


def test_a_signal_to_run_alone_is_passed_on(sandbox: Sandbox) -> None:
    process = start(sandbox, "run", "sh", "-c", f"echo ready; exec {SPINNER_A} 0")
    assert process.stdout and process.stdout.readline() == "ready\n"
    process.terminate()
    finish(process, 128 + signal.SIGTERM)
    assert list(sandbox.directory.glob("profile-*/flamegraph.html"))


def test_under_sudo_the_user_runs_the_command_and_owns_the_results(sandbox: Sandbox) -> None:
    home, scratch = sandbox.directory / "home", sandbox.directory / "tmp"
    for directory in home, scratch:
        directory.mkdir()
    os.chown(home, NOBODY, NOBODY)
    scratch.chmod(0o1777)
    sudo = {**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY), "TMPDIR": str(scratch)}
    script = "id -u; id -G; grep CapEff /proc/self/status"
    output, _ = finish(start(sandbox, "run", "sh", "-c", script, cwd=home, env=sudo))
    assert output.split() == [str(NOBODY), str(NOBODY), "CapEff:", "0" * 16]
    assert [path.stat().st_uid for path in home.rglob("*")] == [NOBODY] * 10
    assert os.listdir(scratch) == []
    assert "who ran sudo: Permission denied" in finish(start(sandbox, "run", "true", env=sudo), 1)[1]
    assert "sudo resets PATH" in finish(start(sandbox, "run", "no-such-command", cwd=home, env=sudo), 127)[1]


def test_without_privileges_it_says_which_and_how_to_get_them(sandbox: Sandbox) -> None:
    command: list[Word] = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", PILOTLIGHT, "run", "touch", "ran"]
    _, messages = finish(sandbox.spawn(*command, stderr=subprocess.PIPE), 1)
    assert "CAP_" in messages and "--privileged" in messages
    assert os.listdir(sandbox.directory) == []


@pytest.mark.parametrize("flags", [[], ["--disable=node"]], ids=["read from memory", "by a perf map"])
def test_a_script_runs_in_node_and_its_functions_are_named(sandbox: Sandbox, flags: list[str]) -> None:
    (sandbox.directory / "app.js").write_text(APP_JS)
    looks = ["--timestamp-profiles", "--tiers", "--theme", "light", "-x", "core"]
    output, _ = finish(start(sandbox, "run", *flags, *looks, "app.js"))
    assert ("--perf-basic-prof" in output) == bool(flags)
    (folder,) = (path for path in sandbox.directory.iterdir() if path.name != "app.js")
    assert re.fullmatch(r"\d{13}-profile-\d+", folder.name)
    stacks = stacks_in(folder)
    assert stacks.share(rf";hot {sandbox.directory}/app.js:2_\[j\]") > 0.7
    assert stacks.weight(" node:[a-z]") == 0
    page = (folder / "flamegraph.html").read_text()
    options = json.loads(re.findall(r'id="options">(.*?)</script>', page)[0])
    assert (options["colors"], options["theme"], options["exclude"][:2]) == ("tiers", "light", ["core", "v8"])
    assert '"category":"core"' in page and options["command"].endswith("app.js")


@pytest.mark.parametrize("extension", ["cjs", "ts"])
def test_other_kinds_of_script_are_the_apps_javascript(sandbox: Sandbox, extension: str) -> None:
    (sandbox.directory / f"app.{extension}").write_text(APP_JS)
    node = conda_prefix("nodejs=26") / "bin" / "node"
    finish(start(sandbox, "run", "--langs", "--include", "v8", "--output-dir", "out", node, f"app.{extension}"))
    page = (sandbox.directory / "out" / "flamegraph.html").read_text()
    options = json.loads(re.findall(r'id="options">(.*?)</script>', page)[0])
    assert options["colors"] == "langs" and "v8" not in options.get("exclude", [])
    store = ("query", "--db", sandbox.directory / "out" / "profiles.db")
    assert Folded(sandbox.run(PILOTLIGHT, *store)).share(rf";hot [^;]*/app\.{extension}:2_\[j\]") > 0.7
    assert ";hot " not in sandbox.run(PILOTLIGHT, *store, "--exclude", "app")


def test_stacks_go_to_standard_output_alone_without_the_delayed_start(sandbox: Sandbox) -> None:
    script = f"echo noise; {SPINNER_A} 20; sleep 2; {SPINNER_B} 200"
    output, messages = finish(start(sandbox, "run", "--stacks-only=-", "-d", 1900, "sh", "-c", script))
    stacks = Folded(output)
    assert "noise" in messages and os.listdir(sandbox.directory) == []
    assert stacks.weight("spin_in_b") > 150 and stacks.weight("spin_in_a") == 0


def test_the_closing_total_is_that_of_what_is_shown(sandbox: Sandbox) -> None:
    script = f"{SPINNER_A} 50; {SPINNER_B} 50"
    output, messages = finish(start(sandbox, "run", "--stacks-only=-", "--drop", "spin_in_a", "sh", "-c", script))
    assert f"Total {Folded(output).total:.0f} samples" in messages and "spin_in_a" not in output


def test_waits_can_be_profiled_previewed_and_written_in_another_format(sandbox: Sandbox) -> None:
    flags = ["--kind", "offcpu", "--state", "sleeping", "--stacks-only", "--output-dir", "out", "-o", "waits.pb.gz", "-p"]
    preview, _ = finish(start(sandbox, "run", *flags, "sleep", "1"))
    assert len(os.listdir(sandbox.directory / "out")) == 1
    assert stacks_in(sandbox.directory / "out").share("^sleep;") == 1
    assert stacks_in(sandbox.directory / "out").weight("^sleep;.*nanosleep") == pytest.approx(1e6, rel=0.05)
    assert float(sum(weights("--match", "nanosleep", sandbox.directory / "waits.pb.gz").values())) == pytest.approx(1e9, rel=0.05)
    assert re.search(r"\x1b\[[\d;]+m\|\w*nanosleep", preview)


def test_the_preview_is_an_image_where_the_terminal_shows_them(sandbox: Sandbox) -> None:
    command = f"{PILOTLIGHT} run --preview {SPINNER_A} 50"
    screen = sandbox.run("script", "-qec", command, "/dev/null", env={**os.environ, "TERM": "xterm-kitty"})
    assert re.search(r"\x1b_Ga=T,f=100,[^;]*;iVBORw0KGgo", screen)


def test_gen_makes_the_page_from_stacks_and_open_shows_it(sandbox: Sandbox) -> None:
    (sandbox.directory / "stacks.out").write_text("app;unmistakable 3\n")
    opener = sandbox.directory / "xdg-open"
    opener.write_text('#!/bin/sh\nln -s "$1" opened\n')
    opener.chmod(0o755)
    page, _ = finish(start(sandbox, "run", "-c", "gen", "stacks.out"))
    assert page.startswith("<!doctype html>") and "unmistakable" in page
    path = {"PATH": f"{sandbox.directory}:{os.environ['PATH']}"}
    finish(start(sandbox, "run", "-c", "gen", "--open", "stacks.out", env=path))
    wait_for((sandbox.directory / "opened").exists, "the browser")
    assert (sandbox.directory / "opened").read_text() == page
    assert "gen FILE" in finish(start(sandbox, "run", "-c", "help"))[0]


def test_record_profiles_a_running_process_and_leaves_it_running(sandbox: Sandbox) -> None:
    spinner, other = sandbox.spawn(SPINNER_A, 0), sandbox.spawn(SPINNER_B, 0)
    _, messages = finish(start(sandbox, "record", "-p", spinner.pid, "-d", "2", "--trace-info"))
    assert "recording: 0 of 2 s" in messages and '"losses"' in messages
    assert stacks_in(sandbox.directory / f"profile-{spinner.pid}").share("^spinner_a;_start;.*spin_in_a") > 0.95
    assert spinner.poll() is None and other.poll() is None


def test_record_ends_with_its_process(sandbox: Sandbox) -> None:
    spinner = sandbox.spawn(SPINNER_A, 0)
    process = start(sandbox, "record", "--pid", spinner.pid, "--duration", "1h")
    assert process.stderr and any("recording" in line for line in process.stderr)
    spinner.kill()
    spinner.wait()
    assert process.wait(PATIENCE_SECONDS) == 0
    assert "no process" in finish(start(sandbox, "record", "--pid", spinner.pid), 1)[1]
