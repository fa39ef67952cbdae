"""How benchmarks report."""

import math
import statistics
from typing import Sequence


def rounded(value: float) -> str:
    """To three digits, without an exponent for thousands."""
    return f"{float(f'{value:.3g}'):,g}"


def spread(values: Sequence[float], unit: str = "") -> str:
    """The median, with the lowest and the highest."""
    return f"{rounded(statistics.median(values))}{unit} ({rounded(min(values))}–{rounded(max(values))})"


def median_interval(values: Sequence[float], unit: str = "") -> str:
    """For many noisy values: the median, with its 95% confidence interval by the sign test."""
    ordered = sorted(values)
    outside = int(len(ordered) / 2 - 0.98 * math.sqrt(len(ordered)))
    return f"{rounded(statistics.median(ordered))}{unit} (95% within {rounded(ordered[outside - 1])}–{rounded(ordered[-outside])})"


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints Markdown, as docs/performance.md has it."""
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
