"""`convert` as a command: its flags, its messages, its limits and the files that it leaves."""

import gzip
import json
import os
import struct
from pathlib import Path
from typing import Callable
from xml.etree import ElementTree

import pytest

from harness.convert import convert, folded, try_convert

STACKS = b"app;main;parse 6\napp;main;render;write_[k] 3\napp;main 1\n"
PERF = b"".join(
    b"%s %d %d.5: %d cpu-clock:\n\t 4005b1 %s (/bin/app)\n\n" % record
    for record in [(b"web", 10, 1, 100, b"f"), (b"db", 20, 2, 200, b"g"), (b"web", 30, 3, 400, b"h")]
)


def test_burns_flags_give_burns_output(tmp_path: Path) -> None:
    compact = convert("--type", "folded", data=STACKS)
    pretty = convert("-p", data=STACKS)
    assert json.loads(compact) == json.loads(pretty) and json.loads(compact)["value"] == 10
    assert pretty.decode() == json.dumps(json.loads(compact), indent=2) + "\n"
    assert convert("--html", "--output", tmp_path / "page", data=STACKS) == b""
    assert (tmp_path / "page").read_text().startswith("<!doctype html>")


@pytest.mark.parametrize(
    "name, start",
    [
        ("a.folded", b"app;main 1"),
        ("a.SVG", b"<?xml"),
        ("a.png", b"\x89PNG"),
        ("a.pb.gz", b"\x1f\x8b"),
        ("a.cpuprofile", b'{"nodes"'),
        ("a.speedscope.json", b'{"$schema"'),
        ("a.txt", b"Total 10\n"),
    ],
)
def test_the_extension_names_the_format(tmp_path: Path, name: str, start: bytes) -> None:
    convert("-o", tmp_path / name, data=STACKS)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert os.listdir(tmp_path) == [name]


def test_an_unknown_extension_is_named(tmp_path: Path) -> None:
    assert b"extension .pdf" in try_convert("-o", tmp_path / "a.pdf", data=STACKS).stderr


def test_pictures_have_the_width_asked_for_and_boxes_in_proportion() -> None:
    assert struct.unpack(">I", convert("--format", "png", "--width", 640, data=STACKS)[16:20]) == (640,)
    svg = ElementTree.fromstring(convert("--format", "svg", "--width", 1020, data=STACKS))
    boxes = {box[0].text: box[1].get("width") for box in svg.iterfind("{*}g/{*}g")}
    assert boxes["parse (6, 60.00%)"] == "600.0" and boxes["write_[k] (3, 30.00%)"] == "300.0"


def test_inputs_merge_and_two_diff(tmp_path: Path) -> None:
    before, after = tmp_path / "before", tmp_path / "after"
    before.write_text("a;b 100\na;gone 900\n")
    after.write_text("a;b 100\na;new 900\n")
    assert folded(before, after, "-", data=b"a;b 0.5\n") == b"a;b 200.5\na;gone 900\na;new 900\n"
    assert folded("--diff", before, after) == b"a;b 100 100\na;gone 900 0\na;new 0 900\n"
    rows = convert("--diff", "--format", "text", before, after).decode().splitlines()[3:]
    assert sorted(row.split() for row in rows) == [["-900", "900", "0", "gone"], ["900", "0", "900", "new"]]
    assert b"cannot show a diff" in try_convert("--diff", "--format", "cpuprofile", before, after).stderr


def test_records_can_be_selected_by_process_and_time() -> None:
    assert folded("--comm", "web", data=PERF) == b"web;f 100\nweb;h 400\n"
    assert folded("--pid", 20, "--weight", "count", data=PERF) == b"db;g 1\n"
    assert folded("--from", 2, "--to", 3, data=PERF) == b"db;g 200\n"
    assert b"no PIDs" in try_convert("--pid", 1, data=STACKS).stderr
    assert b"none of its samples" in try_convert("--comm", "wbe", data=PERF).stderr


def test_threads_can_be_selected_and_pooled() -> None:
    pool = PERF.replace(b"web 10", b"worker-1 10").replace(b"web 30", b"worker-12 30")
    assert folded("--thread", "r-1$|^d", data=pool) == b"db;g 200\nworker-1;f 100\n"
    assert folded("--group", "pool", data=pool) == b"db;g 200\nworker-*;f 100\nworker-*;h 400\n"
    assert folded("--group", "pool", "--comm", "worker-12", data=pool) == b"worker-*;h 400\n"
    assert b"no threads" in try_convert("--thread", "a", data=STACKS).stderr


def test_names_that_end_in_numbers_are_not_taken_for_a_diff_in_silence() -> None:
    stacks = b"Thread 1 10\nThread 2 20\n"
    assert b"--type folded" in try_convert(data=stacks).stderr
    assert folded("--type", "folded", data=stacks) == b"Thread_1 10\nThread_2 20\n"


def test_skipped_lines_are_reported_with_their_numbers() -> None:
    done = try_convert("--format", "folded", data=b"My profile\n\na 1\nno weight\nb 2\n")
    assert (done.returncode, done.stdout) == (0, b"a 1\nb 2\n")
    assert b"lines 1, 4" in done.stderr


@pytest.mark.parametrize("data", [b"", b"<html><p>hello</p></html>\n", bytes(range(256)), b'{"a": 1}', b"\x1f\x8bnot gzip"])
def test_input_that_is_no_profile_leaves_the_output_alone(tmp_path: Path, data: bytes) -> None:
    output = tmp_path / "out.svg"
    output.write_text("precious")
    done = try_convert("-o", output, data=data)
    assert done.returncode == 1 and b"standard input: " in done.stderr
    assert output.read_text() == "precious" and os.listdir(tmp_path) == ["out.svg"]


def test_a_file_can_be_converted_onto_itself_and_keeps_its_mode(tmp_path: Path) -> None:
    path = tmp_path / "a.folded"
    path.write_text("b 1\na 2\nb 3\n")
    path.chmod(0o600)
    convert(path, "-o", path)
    assert path.read_text() == "a 2\nb 4\n" and path.stat().st_mode & 0o777 == 0o600


def test_a_full_disk_is_a_failure() -> None:
    done = try_convert("-o", "/dev/full", data=STACKS)
    assert done.returncode == 1 and b"No space" in done.stderr


@pytest.mark.parametrize("words", ["--format=gif", "--type=zip", "--diff", "--match=(", "--slices=0", "--nope"])
def test_a_wrong_flag_is_a_usage_error_that_names_it(words: str) -> None:
    done = try_convert(words, data=STACKS)
    assert done.returncode == 2 and words.strip("-").partition("=")[0].encode() in done.stderr


@pytest.mark.parametrize(
    "limit", ["deeper than the limit", "longer than the limit", "inflates to more than", "past the limit"]
)
def test_input_past_a_limit_is_refused(limit: str) -> None:
    inputs: dict[str, Callable[[], bytes]] = {
        "deeper than the limit": lambda: b"f;" * 50001 + b" 1\n",
        "longer than the limit": lambda: b"a 1\n" + b"x" * (17 << 20),
        "inflates to more than": lambda: gzip.compress(b"a 1\n") + gzip.compress((b" " * 4095 + b"\n") * 256) * 4096,
        "past the limit": lambda: b'{"nodes":' + b"[" * 300000,
    }
    done = try_convert(data=inputs[limit]())
    assert done.returncode == 1 and limit in done.stderr.decode()


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_is_decoded_across_chunks_and_refused_when_broken(encoding: str) -> None:
    text = "".join(f"main;\u00e9\u4e2d\U0001f525\U0010fffd{number} 1\n" for number in range(20_000))
    assert folded(data=f"\ufeff{text}".encode(encoding)) == folded(data=text.encode())
    for broken in ("\ud83d", "\ud83dx 1\n", "\udd25x 1\n"):
        done = try_convert(data=f"\ufeffmain 1\n{broken}".encode(encoding, "surrogatepass"))
        assert done.returncode == 1 and b"UTF-16" in done.stderr
