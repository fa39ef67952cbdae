"""The check of layers fails on each kind of include that it forbids, and on no other."""

from pathlib import Path

import pytest

from lint.layers import find_repeated_tags, find_violations

ROWS = [
    ["daemon/cli"],
    ["daemon/http", "daemon/export"],
    ["daemon/runtime"],
    ["daemon/runtime/v8", "daemon/runtime/hotspot"],
    ["daemon/runtime/common"],
    ["daemon/base"],
    ["bpf/programs"],
    ["bpf/runtime"],
    ["bpf/runtime/v8"],
]


def check(root: Path, source: str, included: str) -> list[str]:
    """Makes a tree with a header `any.h` in each folder, and one file with one include."""
    table = "".join(f"| {', '.join(f'`{folder}/`' for folder in row)} | things |\n" for row in ROWS)
    (root / "docs").mkdir()
    (root / "docs/architecture.md").write_text(f"| folder | holds |\n|---|---|\n{table}")
    for path in [*(root / folder / "any.h" for row in ROWS for folder in row), root / source]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (root / source).write_text(f'#include "{included}"\n')
    return list(find_violations(root))


@pytest.mark.parametrize(
    "source, included",
    [
        ("daemon/cli/a.c", "base/any.h"),
        ("daemon/base/a.c", "base/any.h"),
        ("daemon/base/a.c", "stdio.h"),
        ("daemon/cli/a.c", "runtime/common/any.h"),
        ("daemon/runtime/a.c", "runtime/v8/any.h"),
        ("daemon/runtime/v8/a.c", "bpf/runtime/v8/any.h"),
        ("bpf/runtime/a.h", "bpf/runtime/v8/any.h"),
    ],
)
def test_an_include_that_points_down_passes(tmp_path: Path, source: str, included: str) -> None:
    assert check(tmp_path, source, included) == []


@pytest.mark.parametrize(
    "source, included, complaint",
    [
        ("daemon/base/a.c", "cli/any.h", "daemon/cli/ is not below daemon/base/"),
        ("daemon/base/a.c", "../cli/any.h", "daemon/cli/ is not below daemon/base/"),
        ("daemon/http/a.c", "export/any.h", "daemon/export/ is not below daemon/http/"),
        ("daemon/new/a.c", "base/any.h", "daemon/new/ is not in the table"),
        ("daemon/cli/a.c", "runtime/v8/any.h", "one runtime's"),
        ("daemon/runtime/common/a.c", "bpf/runtime/v8/any.h", "one runtime's"),
        ("daemon/runtime/hotspot/a.c", "bpf/runtime/v8/any.h", "one runtime's"),
        ("bpf/programs/a.h", "bpf/runtime/v8/any.h", "one runtime's"),
    ],
)
def test_a_forbidden_include_fails(tmp_path: Path, source: str, included: str, complaint: str) -> None:
    [violation] = check(tmp_path, source, included)
    assert violation.startswith(f"{source}: ")
    assert complaint in violation


def test_a_tag_with_two_definitions_fails(tmp_path: Path) -> None:
    (tmp_path / "daemon").mkdir()
    (tmp_path / "daemon/a.h").write_text("struct job {\n};\n")
    (tmp_path / "daemon/b.c").write_text("struct job;\nstruct job *job_new(void)\n{\n}\n")
    assert list(find_repeated_tags(tmp_path)) == []
    (tmp_path / "daemon/c.c").write_text("struct job {\n};\n")
    assert list(find_repeated_tags(tmp_path)) == ["daemon/c.c: defines the tag job, as daemon/a.h does; rename one"]
