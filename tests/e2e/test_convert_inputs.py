"""`convert` reads the files of browsers, Node.js, Go, gperftools and samply, or says what they are."""

import json
import os
import re
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest

from harness.convert import convert, try_convert, weights
from harness.paths import PILOTLIGHT, ROOT
from harness.programs import built
from harness.runtimes import conda_prefix

SEEDS = ROOT / "tests/fuzz"
SCRIPT = "main;a /a.js:3_[j]"
PAGE = "GeckoMain;libxul.so+0x10;Load http://h:80;(anonymous) http://h:80/a.js:1_[j];get size http://h:80/a.js:3_[j]"
DRAW = "libxul.so+0x20;draw http://h/app:4_[j]"
WRITTEN = [
    ("chrome_trace/chunks", "", {SCRIPT: 20, f"{SCRIPT};b": 40, "c": 5}),
    ("chrome_trace/chunks", "--pid 7 --weight count", {SCRIPT: 1, f"{SCRIPT};b": 1}),
    ("heapprofile/nested", "", {"a /a.js:3_[j]": 100, "a /a.js:3_[j];b": 600}),
    ("firefox/gecko", "", {PAGE: 2, "GeckoMain;libxul.so+0x10": 1}),
    ("firefox/processed-49", "--pid 7", {"app": 1, "app;main;app+0x1145;schedule_[k]": 1, "app;main;step_[i]": 5}),
    ("firefox/processed-49", "--event nativeAllocations", {"app;main;step_[i]": 64}),
    ("firefox/processed-70", "", {f"one;{DRAW}": 2, f"two;{DRAW}": 1}),
    ("pprof_text/goroutine", "--lines", {"main.main (/my src/m.go:9);main.(*T).wait (/my src/m.go:5)": 3, "0x60": 1}),
    ("pprof_text/mutex", "--weight count", {"main.lock": 15}),
    ("pprof_text/heap", "", {"app+0x20;my lib.so+0x4010": 64}),
    ("pprof_text/heap", "--event alloc_space", {"app+0x20;my lib.so+0x4010": 192}),
    ("pprof_text/heap", "--event alloc_objects", {"app+0x20;my lib.so+0x4010": 3}),
    ("goroutine_dump/panic", "", {"[truncated];main.step;main.(*T).wait": 1, "main.idle": 1}),
]


def run(*command: object, folder: Path, **environment: str) -> str:
    words = list(map(str, command))
    env = {**os.environ, **environment}
    return subprocess.run(words, cwd=folder, env=env, check=True, capture_output=True, text=True).stdout


def under(stacks: dict[str, Decimal], pattern: str) -> Decimal:
    return sum((weight for stack, weight in stacks.items() if re.search(pattern, stack)), Decimal(0))


def refusal(data: bytes, *flags: str) -> str:
    done = try_convert(*flags, data=data)
    assert (done.returncode, done.stdout) == (1, b"")
    return done.stderr.decode()


@pytest.mark.parametrize("name, flags, expected", WRITTEN)
def test_each_layout_gives_its_stacks(name: str, flags: str, expected: dict[str, Decimal]) -> None:
    text = (SEEDS / f"import_{name}").read_text()
    for data in text.encode(), ("\n" + text).replace("\n", " \r\n").encode("utf-16"):
        assert weights(*flags.split(), data=data) == expected


def test_a_trace_whose_array_is_not_closed_is_read() -> None:
    path = SEEDS / "import_chrome_trace/chunks"
    events = json.dumps(json.loads(path.read_text())["traceEvents"])[:-1]
    assert weights(data=events.encode()) == weights(data=f"{events},\n".encode()) == weights(path)


@pytest.mark.parametrize("as_protobuf", [False, True])
def test_a_heaps_estimated_objects_are_not_taken_for_samples(tmp_path: Path, as_protobuf: bool) -> None:
    def heap(samples: int) -> Path:
        path = tmp_path / str(samples)
        numbers = f"{samples}: {samples * 64} [0: 0]"
        path.write_text(f"heap profile: {numbers} @ heap/1048576\n{numbers} @ 0x10 0x20\n")
        if as_protobuf:
            run("go", "tool", "pprof", "-proto", "-symbolize=none", "-output", f"{path}.pb.gz", path, folder=tmp_path)
        return Path(f"{path}.pb.gz") if as_protobuf else path

    def gate(base: int, new: int) -> int:
        command: list[str | Path] = [PILOTLIGHT, "compare", "--fail-above=10", "--noise=5", heap(base), heap(new)]
        return subprocess.run(command, capture_output=True).returncode

    assert (gate(10, 13), gate(1000, 2000)) == (0, 3)


def test_a_heap_profile_of_node_has_its_bytes(tmp_path: Path) -> None:
    script = tmp_path / "app.js"
    script.write_text("\nfunction keep() { return Array.from({ length: 4e5 }, (_, i) => ({ i })); }\nglobal.all = keep();")
    run("node", "--heap-prof", "--heap-prof-name", "a.heapprofile", script, folder=tmp_path)
    sizes = re.findall(r'"selfSize":(\d+)', (tmp_path / "a.heapprofile").read_text())
    stacks = weights(tmp_path / "a.heapprofile")
    assert sum(stacks.values()) == sum(map(int, sizes))
    assert under(stacks, r";keep\b") > sum(stacks.values()) / 2
    assert json.loads(convert("--format", "flat", tmp_path / "a.heapprofile"))["unit"] == "bytes"


def test_gos_text_profiles_agree_with_its_protobuf(tmp_path: Path) -> None:
    run(built("text_profiles.go", "text_profiles", "go", "build"), folder=tmp_path)
    for name, function in ("heap", r"main\.keep"), ("block", r"main\.hold"), ("mutex", r"main\.hold"):
        expected = under(weights(tmp_path / f"{name}.0"), function)
        assert expected > 0 and abs(under(weights(tmp_path / f"{name}.1"), function) / expected - 1) < 0.001, name
    for debug in range(3):
        assert under(weights(tmp_path / f"goroutine.{debug}"), r"main\.parked") == 7


def test_a_heap_profile_of_gperftools_has_its_bytes_by_file(tmp_path: Path) -> None:
    (tmp_path / "leak.c").write_text("#include <stdlib.h>\nint main() { free(malloc(7000000)); return !malloc(5000000); }")
    run("gcc", "-O0", "-fno-builtin", "-o", "leak", "leak.c", folder=tmp_path)
    run("./leak", folder=tmp_path, LD_PRELOAD="libtcmalloc.so.4", HEAPPROFILE="leak")
    (path,) = tmp_path.glob("leak.*.heap")
    assert under(weights(path), r"leak\+0x") == 5000000
    assert under(weights("--event", "alloc_space", path), r"leak\+0x") == 12000000


@pytest.mark.full
def test_a_profile_of_samply_has_every_sample(tmp_path: Path) -> None:
    run(*"perf record -o perf.data -e cpu-clock -g -- sh -c".split(), "i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done", folder=tmp_path)
    run(conda_prefix("samply") / "bin/samply", "import", "--save-only", "-o", "a.json", "perf.data", folder=tmp_path)
    threads = json.loads((tmp_path / "a.json").read_text())["threads"]
    stacks = weights(tmp_path / "a.json")
    assert sum(stacks.values()) == sum(sum(thread["samples"]["weight"]) for thread in threads)
    assert under(stacks, r"^sh;.*sh\+0x") > 0 and b"samply load" in try_convert(tmp_path / "a.json").stderr


@pytest.mark.parametrize(
    "data, words",
    [
        (b"FLR\0\0\2\0\1" + bytes(60), "JFR.*jfrconv"),
        (b"heap_v2/524288\n  t*: 1: 2 [0: 0]\n@ 0x1 0x2\n", "jeprof"),
        (b'{"traceEvents":[{"name":"RunTask","ph":"X"}]}', "without JavaScript samples"),
        (b'{"snapshot":{"meta":{}}}', "heap snapshot"),
        (b"Report\nthreads 12\nqueued 3\n" * 10, "no calls"),
    ],
)
def test_a_file_that_is_not_read_is_named(data: bytes, words: str) -> None:
    assert re.search(words, refusal(data))


def test_the_part_of_a_file_that_holds_the_profile_is_taken(tmp_path: Path) -> None:
    assert weights(data=b"@calls[cat]: 9\n@[\n    read+1\n    main+2\n]: 3\n") == {"main;read": Decimal(3)}
    freed = "heap profile: 0: 0 [2: 64] @ heap/2\n0: 0 [2: 64] @ 0x10 0x20\n"
    assert weights(data=freed.encode()) == {"0x20;0x10": Decimal(64)}
    (tmp_path / "freed").write_text(freed)
    run("go", "tool", "pprof", "-proto", "-symbolize=none", "-output", "freed.pb.gz", "freed", folder=tmp_path)
    assert sum(weights(tmp_path / "freed.pb.gz").values()) == 64
    assert weights("--event", "inuse_space", tmp_path / "freed.pb.gz") == {}
    nodes = [{"id": 1, "callFrame": {}, "children": [2]}, {"id": 2, "callFrame": {"functionName": "a"}}]
    assert weights(data=json.dumps({"nodes": nodes, "samples": [2, 2], "timeDeltas": [0, 0]}).encode()) == {"a": Decimal(2)}


def test_a_mutex_profile_that_go_has_scaled_is_not_scaled_again() -> None:
    done = try_convert("--format=folded", data=b"--- mutex:\ncycles/second=1000000000\nsampling period=5\n500 15 @ 0x1\n")
    assert done.stdout == b"0x1 500\n" and b"5 times too small" in done.stderr


def test_async_profilers_tiers_are_one_function() -> None:
    assert weights(data=b"a/B.run_[0] 1\na/B.run_[1] 2\na/B.run_[j] 4\n") == {"a/B.run_[j]": Decimal(7)}


def chain(depth: int) -> bytes:
    """Distinct functions that call each other, each with a sample of its own."""
    nodes = [{"id": i, "parent": i - 1 or None, "hitCount": 1, "callFrame": {"functionName": f"f{i}"}} for i in range(1, depth)]
    return json.dumps({"nodes": nodes}).encode()


def test_a_deep_chain_is_written_or_refused_without_taking_all_memory() -> None:
    assert len(weights(data=convert("--format", "pprof", data=chain(900)))) == 899
    assert len(weights("--invert", data=chain(300))) == 299
    assert "past the limit" in refusal(chain(2500), "--invert")
    for flag in "--invert", "--format=pprof":
        assert "past the limit" in refusal(chain(45000), flag)
