"""`compare` on files whose answer is known: its verdicts, its outputs and its refusals."""

import json
import subprocess
from pathlib import Path
from typing import Any

import jsonschema  # type: ignore[import]
import pytest

from harness.daemon import pilotlight
from harness.paths import ROOT
from harness.sandbox import Word

BASE = {"parse": 5000, "render": 3000, "price": 2000}


def write(path: Path, weights: dict[str, int], speed: float = 1) -> Path:
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"main;{name} {round(weight * speed)}\n" for name, weight in weights.items()))
    return path


def compare(tmp_path: Path, new: dict[str, int], *words: Word, speed: float = 1) -> "subprocess.CompletedProcess[str]":
    return pilotlight("compare", write(tmp_path / "base", BASE), write(tmp_path / "new", new, speed), *words)


def regressions(done: "subprocess.CompletedProcess[str]") -> list[str]:
    answer = json.loads(done.stdout)
    names = [row["name"] for row in answer["changes"] if row["regression"]]
    names += ["total"] if answer["gate"]["total"]["regression"] else []
    assert done.returncode == (3 if names else 0) and answer["gate"]["regressions"] == len(names)
    return names


@pytest.mark.parametrize(
    "new, speed, noise, expected",
    [
        (BASE, 1, 0, []),
        ({**BASE, "price": 2600}, 1, 0, ["price"]),
        ({**BASE, "parse": 5400}, 1, 0, []),  # certain, but under 10%
        ({**BASE, "rare": 5}, 1, 0, []),  # over 10%, but by chance
        ({**BASE, "audit": 800}, 1, 0, ["audit"]),
        ({**BASE, "price": 500}, 1, 0, []),
        ({"parse": 5000, "render": 3000, "renamed": 2020}, 1, 0, []),
        ({"parse": 5000, "render": 3000, "renamed": 2160}, 1, 0, []),
        ({"parse": 5000, "render": 3000, "renamed": 2900}, 1, 0, ["renamed"]),
        ({"parse": 5000, "render": 3000, "renamed": 2000, "audit": 900}, 1, 0, ["renamed", "audit"]),
        ({**BASE, "price": 200, "cache": 100}, 1, 0, []),
        ({**BASE, "price": 1000, "helper": 1000}, 1, 0, []),
        ({**BASE, "tiny": 30}, 1, 0, []),
        ({"parse": 10000, "render": 6000, "price": 2000}, 1, 0, ["parse", "render", "total"]),
        ({**BASE, "(idle)": 9000}, 1, 0, []),
        (BASE, 2, 0, ["main", "total"]),
        (BASE, 2, 60, ["main", "total"]),
        (BASE, 1.5, 60, []),  # a slower machine
        ({"parse": 7000, "render": 4300, "price": 3500}, 1, 60, []),  # which slows one function more
        ({"parse": 6700, "render": 3000, "price": 3100}, 1, 60, []),  # and one not at all
        ({**BASE, "price": 3000}, 1, 60, ["price"]),  # the rest shows that the machine was not slower
    ],
)
def test_the_gate_needs_both_size_and_certainty(
    tmp_path: Path, new: dict[str, int], speed: float, noise: int, expected: list[str]
) -> None:
    done = compare(tmp_path, new, "--fail-above", 10, "--noise", noise, "--format", "json", speed=speed)
    assert regressions(done) == expected


@pytest.mark.parametrize(
    "base, new, expected",
    [
        ([1, 1.01, 0.99, 1, 1.02] * 2, [1.3, 1.31, 1.29, 1.3, 1.32] * 2, ["main", "total"]),
        ([1, 1.5, 0.7, 1.2, 0.8], [1.5, 0.9, 1.4, 1.1, 1.5], []),
    ],
)
def test_repeated_runs_measure_the_noise(tmp_path: Path, base: list[float], new: list[float], expected: list[str]) -> None:
    for side, speeds in ("base", base), ("new", new):
        for number, speed in enumerate(speeds):
            write(tmp_path / side / str(number), BASE, speed)
    for noise in 0, 60:
        done = pilotlight("compare", "base", "new", "--fail-above=10", f"--noise={noise}", "--format=json", cwd=tmp_path)
        assert regressions(done) == expected


def test_runs_in_different_folders_are_averaged_by_function(tmp_path: Path) -> None:
    def run(folder: str, price: int) -> Path:
        return write(tmp_path / folder, {f"parse (/{folder}/app.py)_[j]": 5000, f"price (/{folder}/app.py)_[j]": price})

    sides = [f"--base={run(name, 1000)}" for name in "abc"] + [f"--new={run(name, 2000)}" for name in "de"]
    (row,) = json.loads(pilotlight("compare", *sides, "--format", "json").stdout)["changes"]
    assert (row["name"], row["base_cost"], row["cost"], row["growth"]) == ("price (/d/app.py)", 1000, 2000, 1)


def test_a_heap_profile_has_the_noise_of_its_few_samples(tmp_path: Path) -> None:
    def heap(samples: int) -> Path:
        sizes = f"{samples}: {64 * samples} [{samples}: {64 * samples}]"
        path = tmp_path / str(samples)
        path.write_text(f"heap profile: {sizes} @ heap/1048576\n{sizes} @ 0x401001\n#\t0x401000\tmain.f+0x10\t/src/main.go:5\n\n")
        return path

    assert regressions(pilotlight("compare", heap(10), heap(13), "--fail-above=10", "--format=json")) == []
    assert regressions(pilotlight("compare", heap(1000), heap(1300), "--fail-above=10", "--format=json")) == ["main.f", "total"]


def test_each_output_has_the_regression(tmp_path: Path) -> None:
    new = {**BASE, "a|`b": 4000}
    text = compare(tmp_path, {**BASE, "price": 4000}).stdout.splitlines()
    assert text[0] == "1 function and the total grew by more than the noise."
    assert text[3].split() == ["+2000", "+100.0%", "2000", "4000", "20.0%", "to", "33.3%", ">99.99%", "regression", "price"]

    for name, part in ("out.md", "| regression | `a\\|'b` |\n"), ("out.svg", "scale=none"), ("out.html", '"base_scale":1,'):
        done = compare(tmp_path, new, "--fail-above", "10%", "-o", tmp_path / name)
        assert done.returncode == 3 and "grew by more than 10%" in done.stderr
        assert part in (tmp_path / name).read_text()

    document: Any = json.loads((ROOT / "schema" / "openapi.json").read_text())
    answer = json.loads(compare(tmp_path, new, "--format", "json").stdout)
    jsonschema.validate(answer, {"$ref": "#/components/schemas/Diff", "components": document["components"]})


@pytest.mark.parametrize(
    "words, status, message",
    [
        ("base", 2, "give BASE and NEW"),
        ("base base base", 2, "--base and --new"),
        ("base base --fail-above ten", 2, "not a percentage"),
        ("base base --format pprof", 2, "markdown"),
        ("base base --scale total", 2, "never scales"),
        ("base missing", 1, "cannot open missing"),
        ("base empty", 1, "a folder of runs"),
        ("base base --match nothing --fail-above 10", 1, "no sample matches"),
    ],
)
def test_a_mistake_is_not_a_pass(tmp_path: Path, words: str, status: int, message: str) -> None:
    write(tmp_path / "base", BASE)
    (tmp_path / "empty").mkdir()
    done = pilotlight("compare", *words.split(), cwd=tmp_path)
    assert done.returncode == status and message in done.stderr
