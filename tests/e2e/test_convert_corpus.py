"""Real profiles from other projects give their known totals, however they were saved."""

import csv
import gzip
import json
import re
from decimal import Decimal
from typing import Callable

import pytest

from harness.convert import convert, try_convert, weights
from harness.paths import SHARED

CORPUS = SHARED / "corpus"
TABLE = CORPUS / "expected.tsv"
ROWS = list(csv.DictReader(TABLE.open(), delimiter="\t", quoting=csv.QUOTE_NONE)) if TABLE.exists() else []
VALID = [row for row in ROWS if row["total_weight"] != "error"]
TEXT = [row for row in VALID if not row["format"].startswith("pprof")]
PLAIN = [row for row in VALID if row["format"] != "folded-diff"]
MICROSECONDS = {"nanoseconds": Decimal("0.001"), "seconds": Decimal(1000000)}

VARIANTS: dict[str, Callable[[str], bytes]] = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "blank lines": lambda text: ("\n\n" + text.replace("\n", "\n\n") + "\n\n").encode(),
    "trailing blanks": lambda text: text.replace("\n", " \t\n").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "two gzip members": lambda text: gzip.compress(text[:50].encode(), 1) + gzip.compress(text[50:].encode(), 1),
}

pytestmark = pytest.mark.skipif(not ROWS, reason=f"the corpus is not in {CORPUS}")


def paths_of(rows: list[dict[str, str]]) -> list[str]:
    return [row["path"] for row in rows]


@pytest.mark.parametrize("row", ROWS, ids=paths_of(ROWS))
def test_a_file_gives_its_total_and_unit_or_its_error(row: dict[str, str]) -> None:
    path = CORPUS / row["path"]
    if row["total_weight"] == "error":
        done = try_convert(path)
        assert (done.returncode, done.stdout) == (1, b"") and b"never closed" in done.stderr
        return
    by_viewers = re.search(r"by the VS Code rule (\d+)", row["quirk"])
    total = Decimal(by_viewers[1] if by_viewers else row["total_weight"])
    assert sum(weights(path).values()) == total
    assert weights("--type", row["format"], path) == weights(path)
    unit = json.loads(convert("--format", "flat", path))["unit"]
    assert total == 0 or unit == row["unit"].replace("none", "count")


@pytest.mark.parametrize("row", TEXT, ids=paths_of(TEXT))
def test_variants_give_the_same_stacks(row: dict[str, str]) -> None:
    path = CORPUS / row["path"]
    raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8").replace("\r\n", "\n")
    expected = weights(path)
    for name, vary in VARIANTS.items():
        assert weights(data=vary(text)) == expected, name


@pytest.mark.parametrize("row", PLAIN, ids=paths_of(PLAIN))
def test_every_format_round_trips_with_each_stacks_weight(row: dict[str, str]) -> None:
    path = CORPUS / row["path"]
    expected = weights(path)
    for name in "folded", "json", "speedscope", "pprof", "cpuprofile":
        # A .cpuprofile is always in microseconds, and pprof has no fractions of a second.
        factor = MICROSECONDS.get(row["unit"], 1) if name == "cpuprofile" else 1
        if name == "pprof" and any(weight % 1 for weight in expected.values()) and row["unit"] == "seconds":
            factor = 10**9
        again = weights(data=convert("--format", name, path))
        assert again == {stack: weight * factor for stack, weight in expected.items()}, name
