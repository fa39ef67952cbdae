"""What the store takes on disk at 16 busy cores, and how quickly it answers.

Real programs are profiled, and store_replay plays their samples back for one simulated hour.
Longer times are projected from the size of each tier, and the day that is queried repeats that hour.
"""

import math
import resource
import sqlite3
import statistics
import subprocess
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from harness.daemon import Daemon
from harness.paths import BUILD, workload_source
from harness.programs import PROGRAMS
from harness.sandbox import Sandbox, Word
from harness.tables import print_table, spread

SECONDS = 3600
# Fewer would be mostly start-up, whose stacks are short.
CAPTURED_SAMPLES = 100_000
# Two recordings for each mode. Short ones would measure mostly how long perf takes to read symbols.
PERF_SECONDS = {"fp": (5.0, 40.0), "dwarf": (2.0, 8.0)}
CPU_SAMPLES_PER_SECOND = 16 * 99
WAITS_PER_CORE = 99
HOUR_NS = 3600 * 10**9
# Of the default 2 GiB, what the WAL and the margin for making room leave.
USABLE_BYTES = (2048 - 64 - 32) * 2**20
REPLAY = BUILD / "bench" / "store_replay"
MIX = ["sqlite3", "python3", "redis-server", "nginx", "go", "xz"]


@dataclass
class Novelty:
    """After n samples there are `scale` * n ** `exponent` stacks, and a new one adds `frames` nodes."""

    scale: float
    exponent: float
    frames: float


def start_services(sandbox: Sandbox) -> list[int]:
    return [PROGRAMS[name](sandbox).pid for name in MIX]


def start_with_compilers(sandbox: Sandbox) -> list[int]:
    """Compilers have the deepest and most varied stacks."""
    again = ["sh", "-c", 'while "$@"; do :; done', "sh"]
    sources = workload_source("java").glob("*.java")
    compilers = [
        sandbox.spawn(*again, "gcc", "-D_GNU_SOURCE", "-O2", "-S", "-o", "shapes.s", workload_source("shapes.c")),
        sandbox.spawn(*again, "javac", "-d", ".", *sources, stderr=subprocess.DEVNULL),
    ]
    return [process.pid for process in compilers] + start_services(sandbox)


def count_nodes(stacks: list[str]) -> int:
    paths = [stack.split(";") for stack in stacks]
    return len({tuple(path[:depth]) for path in paths for depth in range(1, len(path) + 1)})


def capture(start: Callable[[Sandbox], object], target: Path) -> Novelty:
    """Profiles the mix, and fits Heaps' law to how its stacks grow from half of the samples to all."""
    with Sandbox() as sandbox:
        daemon = Daemon(sandbox, "--hz", 997, "--bucket", "10s", prefix=["nice", "-n", "-10"])
        start(sandbox)
        detail = {"lines": 1, "include": "interpreter", "split_tiers": 1}
        half = daemon.wait_for_weight(CAPTURED_SAMPLES / 2, "", **detail)
        whole = daemon.wait_for_weight(2 * half.total, "", **detail)
        daemon.stop()
        with closing(sqlite3.connect(daemon.db)) as source, closing(sqlite3.connect(target)) as copy:
            source.backup(copy)
    exponent = math.log(len(whole.stacks) / len(half.stacks)) / math.log(whole.total / half.total)
    new_nodes = count_nodes(list(whole.stacks)) - count_nodes(list(half.stacks))
    return Novelty(len(whole.stacks) / whole.total**exponent, exponent, new_nodes / (len(whole.stacks) - len(half.stacks)))


def timed(*command: Word) -> tuple[float, list[str]]:
    """CPU seconds, which a loaded machine does not inflate, and the words printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([str(word) for word in command], check=True, text=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout.split()


def fill(captured: Path, store: Path, seconds: int, novelty: Novelty, execs: int = 0) -> tuple[float, list[str]]:
    shape = (novelty.scale, novelty.exponent, novelty.frames)
    return timed(REPLAY, "fill", captured, store, seconds, WAITS_PER_CORE, *map(str, shape), execs)


def tier_bytes(store: Path) -> dict[str, float]:
    """What each part takes, with its indexes and the slack in its pages."""
    with closing(sqlite3.connect(store)) as db:
        tables = dict(db.execute("SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) GROUP BY 1"))
        sizes = {"fine": tables["packs"] + tables["slices"] + tables["waits"], "minute": 0.0, "hour": 0.0}
        sizes["stacks"] = sum(tables[name] for name in ("stacks", "frames", "names"))
        sizes["processes"] = tables["processes"]
        for table in (name for name in tables if name.endswith("_rows")):
            rows = dict(db.execute(f"SELECT tier, count(*) FROM {table} JOIN periods USING (slice) GROUP BY 1"))
            for tier, count in rows.items():
                sizes[tier] += tables[table] * count / sum(rows.values())
    return sizes


def share_kept_by_the_hour(store: Path) -> float:
    """Of the stacks that came late in the replay, the share that the hour keeps from garbage collection."""
    with closing(sqlite3.connect(store)) as db:
        late = "SELECT id FROM stacks WHERE id > (SELECT max(id) * 0.75 FROM stacks)"
        kept = "SELECT stack FROM cpu_rows JOIN periods USING (slice) WHERE tier = 'hour'"
        return float(db.execute(f"SELECT avg(id IN ({kept})) FROM ({late})").fetchone()[0])


def measure_size(captured: Path, store: Path, novelty: Novelty, execs: int, replayed: int = SECONDS) -> dict[str, str]:
    seconds, (longest, samples) = fill(captured, store, replayed, novelty, execs)
    sizes = tier_bytes(store)
    # Left out: the capture's own stacks, which a daemon that has run for an hour has already.
    known = store.with_suffix(".known")
    fill(captured, known, 0, novelty, 0)
    sizes["stacks"] -= tier_bytes(known)["stacks"]
    sizes["hour"] += sizes["stacks"] * share_kept_by_the_hour(store)
    hourly = {tier: size if tier == "hour" else size * 3600 / replayed for tier, size in sizes.items()}
    # Minutes reach back a quarter further than buckets, and unused entries wait as long for garbage collection.
    detail = hourly["fine"] + 1.25 * (hourly["minute"] + hourly["stacks"] + hourly["processes"])
    per_sample = (sizes["fine"] + sizes["stacks"] + sizes["processes"]) / int(samples)
    figures = {
        "samples a second": f"{int(samples) / replayed:,.0f}",
        "distinct stacks grow as": f"n^{novelty.exponent:.2f}",
        "bytes a sample in the fine tier, with counters, wakers and dictionary growth": f"{per_sample:.1f}",
        **{f"MB an hour: {tier}": f"{size / 1e6:.2f}" for tier, size in hourly.items()},
        "hours of full detail beside 30 days of hours, in 2 GiB": f"{(USABLE_BYTES - 720 * hourly['hour']) / detail:.1f}",
        "CPU to replay, store and roll up a sample": f"{seconds / int(samples) * 1e6:.2f} µs",
        "longest seal or step of maintenance": f"{float(longest) * 1000:.0f} ms",
    }
    for tier, step in ("minutes", 60), ("the hour", 0):
        stated, largest, changes = timed(REPLAY, "compare", store, step)[1]
        figures[f"{tier} against buckets: points of error stated, largest in the top 50; rows of the diff"] = (
            f"{100 * float(stated):.2f}, {100 * float(largest):.2f}; {changes}"
        )
    return figures


def extend_to_a_day(store: Path) -> None:
    """Puts copies of the hour before it. A query reads minutes only at the ends of its range."""
    with closing(sqlite3.connect(store)) as db, db:
        last = db.execute("SELECT last_slice FROM store").fetchone()[0]
        db.execute("CREATE TEMP TABLE old_slices AS SELECT * FROM slices WHERE tier > 0")
        db.execute("CREATE TEMP TABLE old_rows AS SELECT * FROM cpu_rows")
        db.execute("UPDATE old_slices SET detail_ns = to_ns WHERE tier = 1")
        for copy in range(1, 25):
            shift = {"ids": last, "ns": HOUR_NS, "tier": 1 if copy in (1, 24) else 2}
            db.execute(
                "UPDATE old_slices SET id = id + :ids, parent = iif(parent, parent + :ids, 0),"
                " from_ns = from_ns - :ns, to_ns = to_ns - :ns, detail_ns = detail_ns - :ns",
                shift,
            )
            db.execute("UPDATE old_rows SET slice = slice + :ids", shift)
            db.execute("INSERT INTO slices SELECT * FROM old_slices WHERE tier >= :tier", shift)
            db.execute(
                "INSERT INTO cpu_rows SELECT * FROM old_rows WHERE slice IN (SELECT id FROM old_slices WHERE tier >= :tier)", shift
            )
            if shift["tier"] == 2:
                db.execute("UPDATE slices SET detail_ns = to_ns WHERE id IN (SELECT id FROM old_slices)")


def perf_report_seconds(data: Path, mode: str, hz: int) -> float:
    """CPU seconds for `perf report` to fold a million of the mix's stacks: the line through two smaller runs."""
    recordings = [data.with_suffix(f".{number}") for number in range(2)]
    with Sandbox() as sandbox:
        pids = start_with_compilers(sandbox)
        for path, seconds in zip(recordings, PERF_SECONDS[mode]):
            scope = ["-e", "cpu-clock", "-p", ",".join(map(str, pids))]
            timed("perf", "record", "-q", "-N", *scope, "-F", hz, "--call-graph", mode, "-o", path, "sleep", str(seconds))
    report = ["--stdio", "--no-children", "--no-inline", "-g", "folded,0,caller,count", "-s", "comm"]
    few, many = (len(timed("perf", "script", "-i", path, "-G", "-F", "tid")[1]) for path in recordings)
    quick, slow = (timed("perf", "report", "-i", path, *report)[0] for path in recordings)
    return slow + max(slow - quick, 0) / (many - few) * (10**6 - many)


def report_queries(store: Path) -> None:
    extend_to_a_day(store)
    end = SECONDS * 3 // 5
    ranges = {"a million samples": 10**6 // CPU_SAMPLES_PER_SECOND, "1 hour": 3600, "24 hours": 24 * 3600}
    runs = [{name: timed(REPLAY, "query", store, end - length, end) for name, length in ranges.items()} for _ in range(3)]
    seconds = {name: [run[name][0] for run in runs] for name in ranges}
    million, hour, day = (statistics.median(values) for values in seconds.values())
    rows: list[list[object]] = [
        [name, runs[0][name][1][0], f"{float(runs[0][name][1][1]):.1%}", spread(seconds[name], " s"), ""] for name in ranges
    ]
    rows[-1][-1] = f"{day / hour:.2f} times 1 hour"
    for mode, hz in {"fp": 9997, "dwarf": 1997}.items():
        peer = perf_report_seconds(store, mode, hz)
        rows.append([f"`perf report`, {mode} stacks, extrapolated", 10**6, "", f"{peer:.3g} s", f"{peer / million:.0f} times ours"])
    print_table("A CPU flame graph from the store", ["range", "samples", "sampling error", "CPU time", "ratio"], rows)


def main() -> None:
    with Sandbox() as sandbox:
        columns = {}
        for number, (name, start) in enumerate({"services": start_services, "with compilers": start_with_compilers}.items()):
            captured, store = sandbox.directory / f"captured{number}.db", sandbox.directory / f"replayed{number}.db"
            novelty = capture(start, captured)
            columns[name] = measure_size(captured, store, novelty, 0)
        columns["and 500 execs a second"] = measure_size(captured, store.with_name("execs.db"), novelty, 500)
        rows = [[measure, *(column[measure] for column in columns.values())] for measure in columns["services"]]
        print_table("The store at 16 busy cores", ["measure", *columns], rows)
        report_queries(store)


if __name__ == "__main__":
    main()
