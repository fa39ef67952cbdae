"""`convert` beside flamegraph.pl, and its memory on a gigabyte of `perf script`."""

import os
import random
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Iterable, NamedTuple

from harness.paths import PILOTLIGHT
from harness.tables import print_table, spread

FLAMEGRAPH_PL = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
ROUNDS = int(os.environ.get("ROUNDS", 3))


class Usage(NamedTuple):
    cpu_seconds: float
    peak_mib: float


def usage_of(*command: object, chunks: Iterable[bytes] = ()) -> Usage:
    """GNU time forks the command, so that the peak is not this script's own."""
    with tempfile.NamedTemporaryFile("r") as report:
        timed = ["/usr/bin/time", "-o", report.name, "-f", "%U %S %M", *map(str, command)]
        with subprocess.Popen(timed, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
            assert process.stdin
            process.stdin.writelines(chunks)
        assert process.returncode == 0
        user, system, kib = map(float, report.read().split())
    return Usage(user + system, kib / 1024)


def random_stacks(count: int) -> list[list[str]]:
    """Distinct stacks that share their outer frames, as a service's do."""
    chance = random.Random(1)
    names = [f"shop::module{i % 50}::function_{i}" for i in range(5000)]
    stacks = [chance.choices(names, k=10)]
    while len(stacks) < count:
        caller = chance.choice(stacks)
        stacks.append(caller[: chance.randint(len(caller) - 3, len(caller))][:60] + chance.choices(names, k=4))
    return stacks


def svg_table(directory: Path) -> None:
    rows = []
    for count in 10_000, 50_000:
        path = directory / "stacks.folded"
        lines = sorted(f"{';'.join(stack)} {1 + 10_000 // (i + 1)}\n" for i, stack in enumerate(random_stacks(count)))
        path.write_text("".join(lines))
        pairs = [
            (usage_of("perl", FLAMEGRAPH_PL, path), usage_of(PILOTLIGHT, "convert", "--format", "svg", path))
            for _ in range(ROUNDS)
        ]
        theirs, ours = ([usage.cpu_seconds for usage in side] for side in zip(*pairs))
        ratio = statistics.median(theirs) / statistics.median(ours)
        rows.append([f"{count} ({path.stat().st_size >> 20} MiB)", spread(theirs, " s"), spread(ours, " s"), f"{ratio:.1f}"])
    print_table("Folded stacks to SVG, in CPU time", ["stacks", "flamegraph.pl", "convert", "times faster"], rows)


def memory_table() -> None:
    rows = []
    for count, megabytes in (2_000, 100), (2_000, 1000), (50_000, 200):
        records = "".join(
            f"shop 4242 [001] 1000.{i:06}: 1001001 cpu-clock:\n"
            + "".join(f"\t    55d0c0de{i:04x} {name}+0x{i % 256:x} (/usr/bin/shop)\n" for name in reversed(stack))
            + "\n"
            for i, stack in enumerate(random_stacks(count))
        ).encode()
        repeats = -(-megabytes * 10**6 // len(records))
        usage = usage_of(PILOTLIGHT, "convert", "--format", "folded", chunks=[records] * repeats)
        size = len(records) * repeats / 1e6
        rows.append([f"{size:.0f} MB", count, f"{usage.peak_mib:.0f} MiB", f"{size / usage.cpu_seconds:.0f} MB/s"])
    print_table("perf script to folded stacks", ["input", "distinct stacks", "peak memory", "speed, by CPU time"], rows)


with tempfile.TemporaryDirectory() as scratch:
    svg_table(Path(scratch))
memory_table()
