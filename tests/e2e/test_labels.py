"""Labels in real Go profiles go through `convert`, and `go tool pprof` is the judge."""

import re
import subprocess
from pathlib import Path

import pytest

from harness.convert import convert, try_convert, weights
from harness.programs import built
from harness.sandbox import Word

Tags = dict[tuple[str, str], float]


@pytest.fixture(scope="module")
def profiles(tmp_path_factory: pytest.TempPathFactory) -> Path:
    directory = tmp_path_factory.mktemp("go")
    program = built("labelled.go", "labelled_go", "go", "build")
    subprocess.run([program, directory / "cpu.pb.gz", directory / "heap.pb.gz"], check=True)
    return directory


def tags(*arguments: object, unit: str = "ms") -> Tags:
    """The weight of each key and value, by `go tool pprof -tags`, which also lists those that have none."""
    command = ["go", "tool", "pprof", "-tags", f"-unit={unit}", *map(str, arguments)]
    found: Tags = {}
    for line in subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines():
        if heading := re.match(r"\s*(\S+): Total", line):
            key = heading[1]
        elif row := re.match(r"\s*([\d.]+)\w* \(.*?%\): (.*)", line):
            found[key, row[2]] = float(row[1])
    return {tag: weight for tag, weight in found.items() if weight}


def roots_ms(*arguments: Word) -> dict[str, float]:
    """The weight under each outermost frame of `convert`'s folded output."""
    found: dict[str, float] = {}
    for stack, weight in weights(*arguments).items():
        found[stack.split(";")[0]] = found.get(stack.split(";")[0], 0) + int(weight) / 1e6
    return found


def test_text_labels_come_out_as_they_went_in(profiles: Path, tmp_path: Path) -> None:
    convert(profiles / "cpu.pb.gz", "-o", tmp_path / "out.pb.gz")
    expected = tags(profiles / "cpu.pb.gz")
    assert set(expected) == {("route", "/cart"), ("route", "/search?q=é"), ("tenant", "a"), ("tenant", "b")}
    assert tags(tmp_path / "out.pb.gz") == expected


def test_numeric_labels_stay_numbers(profiles: Path, tmp_path: Path) -> None:
    convert(profiles / "heap.pb.gz", "-o", tmp_path / "out.pb.gz")
    in_range = "-tagfocus=bytes=64kb:256kb"  # matches numbers only
    expected = tags(in_range, profiles / "heap.pb.gz", unit="B")
    assert len(expected) >= 3
    assert tags(in_range, tmp_path / "out.pb.gz", unit="B") == expected
    # pprof drops a sample that has no stack, which `convert` keeps under a marker.
    assert tags("-ignore=no frames", tmp_path / "out.pb.gz", unit="B") == tags(profiles / "heap.pb.gz", unit="B")


def test_labels_survive_a_merge_and_a_filter(profiles: Path, tmp_path: Path) -> None:
    cpu = profiles / "cpu.pb.gz"
    convert(cpu, cpu, "--match", r"^main\.spin$", "--invert", "-o", tmp_path / "out.pb.gz")
    assert tags(tmp_path / "out.pb.gz") == tags(r"-focus=^main\.spin$", cpu, cpu)


def test_label_selects_as_tagfocus_does(profiles: Path, tmp_path: Path) -> None:
    cpu = profiles / "cpu.pb.gz"
    convert(cpu, "--label", "route=/cart", "-o", tmp_path / "cart.pb.gz")
    cart = tags("-tagfocus=route=^/cart$", cpu)
    assert tags(tmp_path / "cart.pb.gz") == cart
    assert sum(roots_ms(cpu, "--label", "route=/cart", "--label", "tenant=a").values()) == cart["tenant", "a"]
    assert sum(roots_ms(cpu, "--label", "tenant=a", "--label", "tenant=b").values()) == sum(
        weight for (key, _), weight in tags(cpu).items() if key == "tenant"
    )


def test_group_splits_by_a_label_and_keeps_the_total(profiles: Path) -> None:
    cpu = profiles / "cpu.pb.gz"
    expected = {value: weight for (key, value), weight in tags(cpu).items() if key == "route"}
    expected["[no route]"] = sum(roots_ms(cpu).values()) - sum(expected.values())
    assert roots_ms(cpu, "--group", "label:route") == expected
    assert sum(roots_ms(cpu, "--label", "route=").values()) == expected["[no route]"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--label", "route"], "is not KEY=VALUE"),
        (["--group", "label:"], "label:KEY"),
        (["--label", "route=/cart"], "the folded format has no labels"),
    ],
)
def test_a_label_that_cannot_apply_is_an_error(flags: list[str], words: str) -> None:
    result = try_convert(*flags, data=b"a;b 1\n")
    assert result.returncode != 0 and words in result.stderr.decode() and not result.stdout
