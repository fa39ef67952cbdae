"""Fails on an include that points up the table of layers in docs/architecture.md.

A file may include from its own folder, and from the folders of any row below its own. Folders that
share a row may not include each other, so there is no circle. Only the tables of runtimes may
include from a single runtime's folder, so that generic code knows none.

It also fails on a struct, union or enum tag with two definitions, so that a name has one meaning.
"""

import re
import sys
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[2]
RUNTIME_TABLES = ("daemon/runtime", "bpf/runtime")


def read_layers(document: str) -> dict[str, int]:
    """Maps each folder to its row, counted from the top."""
    table = document.partition("| folder |")[2].partition("\n\n")[0]
    rows = [line.split("|")[1] for line in table.splitlines()[2:]]
    return {folder: row for row, cell in enumerate(rows) for folder in re.findall(r"`([\w/]+)/`", cell)}


def runtime_of(folder: str) -> str | None:
    """The runtime to which a folder belongs, such as "v8" for bpf/runtime/v8."""
    match = re.match(r"(?:daemon|bpf)/runtime/(\w+)", folder)
    return match[1] if match and match[1] != "common" else None


def sources(root: Path) -> list[Path]:
    return sorted([*root.glob("daemon/**/*.[ch]"), *root.glob("bpf/**/*.[ch]")])


def find_violations(root: Path) -> Iterator[str]:
    layers = read_layers((root / "docs/architecture.md").read_text())
    for folder in layers:
        if not (root / folder).is_dir():
            yield f"docs/architecture.md: {folder}/ does not exist"
    for path in sources(root):
        source = path.relative_to(root)
        folder = str(source.parent)
        if folder not in layers:
            yield f"{source}: {folder}/ is not in the table of docs/architecture.md"
            continue
        for name in re.findall(r'^\s*#\s*include\s*["<](.+)[">]', path.read_text(), re.MULTILINE):
            # The compiler's order. What is in none of them is a system header, or generated.
            found = [base / name for base in (path.parent, root / "daemon", root) if (base / name).is_file()]
            target = str(found[0].resolve().parent.relative_to(root.resolve())) if found else folder
            if target != folder and layers.get(target, -1) <= layers[folder]:
                yield f"{source}: includes {name}, but {target}/ is not below {folder}/ in docs/architecture.md"
            elif runtime_of(target) not in (None, runtime_of(folder)) and folder not in RUNTIME_TABLES:
                yield f"{source}: includes {name}, which is one runtime's; go through struct runtime or a table"


def find_repeated_tags(root: Path) -> Iterator[str]:
    first: dict[str, Path] = {}
    for path in sources(root):
        source = path.relative_to(root)
        for tag in re.findall(r"^(?:typedef |static |const )*(?:struct|union|enum) (\w+) \{", path.read_text(), re.M):
            if first.setdefault(tag, source) != source:
                yield f"{source}: defines the tag {tag}, as {first[tag]} does; rename one"


if __name__ == "__main__":
    sys.exit("\n".join([*find_violations(ROOT), *find_repeated_tags(ROOT)]) or None)
