"""A deploy that doubles one function, seen by the default diff and by `compare`."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest

from harness.daemon import Daemon, pilotlight
from harness.deploys import GO_ENVIRONMENT, SOURCES, release
from harness.paths import PILOTLIGHT, workload_source
from harness.runtimes import conda_prefix
from harness.sandbox import Sandbox, Word

REQUESTS = 4000
LANGUAGES = list(SOURCES)


def only_in_full(*quick: str) -> list[Any]:
    return [pytest.param(language, marks=[] if language in quick else [pytest.mark.full]) for language in LANGUAGES]


def serve(sandbox: Sandbox, *command: Word) -> int:
    """Runs a command to its end, and returns its PID."""
    process = sandbox.spawn(*command)
    process.communicate()
    assert process.returncode == 0
    return process.pid


def profile(sandbox: Sandbox, folder: Path, *command: Word) -> Path:
    folder.parent.mkdir(exist_ok=True)
    sandbox.run(PILOTLIGHT, "run", "--output-dir", folder, *command, stderr=subprocess.DEVNULL)
    return folder


def assert_price_doubled(answer: Any) -> None:
    first = answer["changes"][0]
    assert "priceCart" in first["name"], answer["changes"]
    # It takes 2 parts in 9, and then 4 in 11.
    odds = first["share"] / (1 - first["share"]) / (first["base_share"] / (1 - first["base_share"]))
    assert 1.5 < odds < 2.7, first
    moved = [row for row in answer["changes"] if max(row["own"], row["base_own"]) > answer["total"] / 10]
    assert all(row["own"] and row["base_own"] for row in moved), "a function was taken for two"


@pytest.mark.parametrize("language", [pytest.param(name, marks=[] if name == "node" else [pytest.mark.full]) for name in LANGUAGES])
def test_the_default_diff_of_a_new_release_leads_with_the_doubled_function(
    sandbox: Sandbox, daemon: Daemon, language: str
) -> None:
    old_command, new_command = (release(sandbox.directory, language, number) for number in (1, 2))
    old = serve(sandbox, *old_command, REQUESTS)
    if language in ("node", "python"):
        other = sandbox.directory / "releases" / f"mailer{Path(SOURCES[language]).suffix}"
        other.write_text(Path(str(old_command[1])).read_text().replace("priceCart", "sendMail"))
        serve(sandbox, old_command[0], other, REQUESTS)
    new = serve(sandbox, *new_command, REQUESTS)

    answer = daemon.json("diff", pid=new)
    assert_price_doubled(answer)
    baseline = answer["baseline"]
    assert (answer["scale"], baseline["type"]) == ("time", "previous_run")
    assert [run["pid"] for run in baseline["runs"]] == [old]
    (run,) = baseline["runs"]
    assert answer["base"]["from"] - run["started"] > 0.2 * (run["exited"] - run["started"]), "the warm-up is left out"

    pinned = daemon.json("diff", pid=new, **baseline["parameters"])
    assert pinned["changes"][0]["id"] == answer["changes"][0]["id"] and pinned["base"]["from"] == answer["base"]["from"]
    assert_price_doubled(daemon.json("diff", pid=new, base_pid=old))
    assert daemon.json("diff", pid=new, format="flat")["baseline"]["parameters"]["base_process"] == str(run["id"])
    lines = daemon.text("diff", pid=new, format="text").splitlines()
    assert f"previous run, PID {old}" in lines[0] and "priceCart" in lines[4]
    assert daemon.json("diff", pid=old)["baseline"]["type"] == "span_before"
    if language in ("c", "go"):
        assert_price_doubled(daemon.json("diff", comm="shop"))


@pytest.mark.parametrize("language", only_in_full("c"))
def test_compare_leads_with_the_doubled_function_and_fails_the_gate(sandbox: Sandbox, language: str) -> None:
    """This is the recipe in docs/compare.md."""
    commands = {"base": release(sandbox.directory, language, 1), "new": release(sandbox.directory, language, 2)}
    for number in range(3):
        for side, command in commands.items():
            profile(sandbox, sandbox.directory / side / str(number), *command, REQUESTS // 2)

    done = pilotlight("compare", "base", "new", "--fail-above", 10, "--format", "json", cwd=sandbox.directory)
    answer = json.loads(done.stdout)
    assert_price_doubled(answer)
    assert done.returncode == 3 and answer["changes"][0]["regression"], answer["changes"]
    assert (answer["scale"], answer["runs"], answer["base"]["runs"]) == ("none", 3, 3)
    assert pilotlight("compare", "base", "new", cwd=sandbox.directory).returncode == 0

    stores = ["base/0/profiles.db", "new/0/profiles.db"]
    text = pilotlight("convert", "--diff", "--format", "text", *stores, cwd=sandbox.directory).stdout
    assert "priceCart" in text.splitlines()[3]


@pytest.mark.full
@pytest.mark.parametrize("language", LANGUAGES)
def test_twenty_reruns_of_unchanged_code_pass_the_gate(sandbox: Sandbox, language: str) -> None:
    command = release(sandbox.directory, language, 1)
    runs = [profile(sandbox, sandbox.directory / "runs" / str(number), *command, REQUESTS // 3) for number in range(21)]
    for first in range(20):
        done = pilotlight("compare", runs[first], runs[first + 1], "--fail-above", 10)
        assert done.returncode == 0, done.stdout
    for first in range(16):
        sides = [f"--{'new' if index % 2 else 'base'}={run}" for index, run in enumerate(runs[first : first + 6])]
        done = pilotlight("compare", *sides, "--fail-above", 10)
        assert done.returncode == 0, done.stdout


@pytest.mark.full
def test_a_range_of_production_guides_the_go_compiler(sandbox: Sandbox, daemon: Daemon) -> None:
    """This is the recipe in docs/compare.md."""
    go = conda_prefix("go-nocgo=1.26") / "bin" / "go"
    folder = sandbox.directory / "shop"
    folder.mkdir()
    shutil.copy(workload_source("deploy/shop.go"), folder)
    (folder / "go.mod").write_text("module shop\ngo 1.21\n")

    def build() -> str:
        command = [str(go), "build", "-pgo=auto", "-gcflags=-m", "-o", "shop", "."]
        environment = {**GO_ENVIRONMENT, "GOTOOLCHAIN": "local", "GOFLAGS": "-buildvcs=false"}
        done = subprocess.run(command, cwd=folder, env=environment, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stderr

    assert "inlining call to priceCart" not in build()
    serve(sandbox, folder / "shop", REQUESTS)
    source: list[Word] = ["--url", daemon.url, "--token-file", daemon.token_path]
    done = pilotlight("query", *source, "--comm", "shop", "--from", "-1h", "-x", "kernel", "--format", "pprof", "-o", folder / "default.pgo")
    assert done.returncode == 0, done.stderr
    assert "inlining call to priceCart" in build()
