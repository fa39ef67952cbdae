"""The routes of a live daemon against schema/openapi.json, and the commands that give the same views."""

import fcntl
import json
import os
import pty
import select
import socket
import struct
import subprocess
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Iterator
from xml.etree import ElementTree

import jsonschema  # type: ignore[import]
import pytest

from harness.daemon import Daemon, pilotlight
from harness.folded import Folded
from harness.paths import PILOTLIGHT, ROOT, workload
from harness.sandbox import Sandbox, Word
from harness.waiting import wait_for

OPENAPI = json.loads((ROOT / "schema" / "openapi.json").read_text())
# What makes each view return all of its optional parts.
QUERIES: dict[str, dict[str, Any]] = {
    "processes": {"points": 10},
    "scheduler": {"limit": 1},
    "tenancy": {"limit": 1},
    "timeline": {"by": "process", "limit": 1},
    "diff": {"comm": "spinner_a", "base_comm": "spinner_b"},
    "profile": {"format": "flat"},
}
OF_A_FLEET = ("/api/v1/services", "/api/v1/peers")


def json_schema(path: str) -> Any:
    operation = OPENAPI["paths"][path].get("get", {})
    return operation.get("responses", {}).get("200", {}).get("content", {}).get("application/json", {}).get("schema")


@pytest.fixture(scope="module")
def history() -> Iterator[tuple[Sandbox, Daemon, dict[str, str]]]:
    """A daemon, and a sealed range in which two spinners shared a CPU and a shell waited."""
    if os.geteuid() != 0:
        pytest.skip("profiling needs root")
    with Sandbox() as sandbox:
        daemon = Daemon(sandbox, "--hz", 997)
        sandbox.spawn("sleep", "1000")
        cpu = min(os.sched_getaffinity(0))
        script = f"{workload('spinner_a')} 600 & {workload('spinner_b')} 300; sleep 0.2; wait"
        sandbox.run("taskset", "-c", cpu, "sh", "-c", script)
        end = time.time() + 0.5
        wait_for(lambda: (daemon.json("status")["store"]["watermark"] or 0) > end, "the range to be sealed")
        yield sandbox, daemon, {"from": f"{daemon.started:.3f}", "to": f"{end:.3f}"}


History = tuple[Sandbox, Daemon, dict[str, str]]


def flags(query: dict[str, Any]) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in query.items()]


@pytest.mark.parametrize("path", [path for path in OPENAPI["paths"] if json_schema(path) and path not in OF_A_FLEET])
def test_an_answer_has_its_documented_shape(history: History, path: str) -> None:
    _, daemon, span = history
    route = path.rpartition("/")[2]
    answer = daemon.json(route, **span, **QUERIES.get(route, {}))
    jsonschema.Draft202012Validator({**json_schema(path), "components": OPENAPI["components"]}).validate(answer)
    rows = {"processes": "processes", "scheduler": "threads", "tenancy": "threads", "blocked": "threads",
            "contenders": "processes", "timeline": "series", "functions": "functions", "diff": "changes"}
    assert route not in rows or answer[rows[route]], "an empty list would check nothing"


def test_every_documented_parameter_is_known_and_a_bad_one_is_named(history: History) -> None:
    _, daemon, _ = history
    for parameter in OPENAPI["components"]["parameters"].values():
        if parameter["name"] not in ("token", "next", "source"):
            assert daemon.request("/api/v1/contenders", "GET", None, **{parameter["name"]: ""}).status == 200, parameter
    bad = {"from": "noon", "pid": "x", "kind": "heat", "thread": "(", "format": "gif", "seconds": "-1",
           "colour": "1", "limit": "0", "process": "x", "match": b"\xff", "comm": "a\0b"}
    for name, value in bad.items():
        answer = daemon.request("/api/v1/profile", "GET", None, **{name: value})
        assert answer.status == 400 and json.loads(answer.body)["error"].startswith(name), (name, answer)


def test_a_share_that_a_view_does_not_measure_is_null(history: History) -> None:
    _, daemon, span = history
    for view in "functions", "findings", "wakers", "blocked", "timeline", "scheduler":
        measures = view not in ("timeline", "scheduler")
        answer = daemon.request(f"/api/v1/{view}", "GET", None, **span)
        in_body, in_header = json.loads(answer.body)["quality"], json.loads(answer.headers["Pilotlight-Quality"])
        for share in "incomplete", "truncated", "unnamed":
            assert (in_body[share] is not None) == measures and in_header[share] == in_body[share], (view, share)


def test_views_agree_on_the_time_that_a_process_ran(history: History) -> None:
    _, daemon, span = history
    query = {**span, "comm": "spinner_a"}
    (process,) = daemon.json("processes", **query)["processes"]
    assert process["on_cpu_ns"] == pytest.approx(0.6e9, rel=0.1)
    for route in ("scheduler", "tenancy"):
        assert daemon.json(route, **query)["threads"][0]["on_cpu_ns"] == pytest.approx(process["on_cpu_ns"], rel=0.01)
    sampled = daemon.json("functions", **query)["total"]
    assert sum(daemon.json("timeline", **query)["total"]) == pytest.approx(sampled, rel=1e-6)
    assert sum(map(sum, daemon.json("heatmap", **query)["columns"])) == pytest.approx(sampled, rel=1e-6)
    assert Folded(daemon.text("profile", **span, process=process["id"])).total == round(sampled * 997 / 1e9)


@pytest.mark.parametrize("view", ["profile", "processes", "scheduler", "contenders", "diff"])
def test_query_gives_the_same_bytes_from_the_daemon_and_from_its_store(history: History, view: str) -> None:
    _, daemon, span = history
    query = span | QUERIES[view] if view in QUERIES else span
    for source in (["--db", daemon.db], ["--url", daemon.url, "--token-file", daemon.token_path]):
        assert pilotlight("query", view, *map(str, source), *flags(query), check=True).stdout == daemon.text(view, **query)


@pytest.mark.parametrize(
    "view, expected",
    [("processes", "spinner_a"), ("scheduler", "Run-queue latency"), ("tenancy", "spinner_b"), ("wakers", "waited in:"),
     ("blocked", "sleep"), ("contenders", "spinner_a"), ("timeline", "###"), ("heatmap", "@"), ("functions", "spinner_a"),
     ("findings", "Collection ran for")],
)
def test_a_view_comes_as_the_same_text_over_http_and_from_query(history: History, view: str, expected: str) -> None:
    _, daemon, span = history
    query = {**span, "format": "text"}
    answer = daemon.request(f"/api/v1/{view}", "GET", None, **query)
    assert answer.headers["Content-Type"] == "text/plain; charset=utf-8"
    assert "text/plain" in OPENAPI["paths"][f"/api/v1/{view}"]["get"]["responses"]["200"]["content"]
    assert expected in answer.body.decode()
    assert pilotlight("query", view, "--db", daemon.db, *flags(query), check=True).stdout == answer.body.decode()


def test_query_takes_the_format_from_the_file_and_spoils_none_when_it_fails(history: History) -> None:
    sandbox, daemon, _ = history
    picture = sandbox.directory / "tenancy.svg"
    pilotlight("query", "tenancy", "--db", daemon.db, "-o", picture, check=True)
    assert "spinner_a" in "".join(ElementTree.parse(picture).getroot().itertext())

    before = picture.read_bytes()
    failures: list[tuple[list[Any], int, str]] = [
        (["--db", picture.with_suffix(".db")], 1, "tenancy.db"),
        (["--db", daemon.token_path], 1, "token"),
        (["--db", daemon.db, "--from", "now", "--to=-1m"], 2, "from"),
        (["tenants", "--db", daemon.db], 2, "tenancy"),
        (["--url", daemon.url], 1, "token"),
    ]
    for arguments, status, word in failures:
        result = pilotlight("query", *arguments, "-o", picture)
        assert (result.returncode, word in result.stderr) == (status, True), result
    assert picture.read_bytes() == before
    assert pilotlight("query", "snapshot", "--db", daemon.db, "-o", daemon.db).returncode == 2


def test_a_snapshot_is_served_elsewhere_with_the_selection_alone_and_stays_unchanged(history: History) -> None:
    sandbox, daemon, span = history
    snapshot = sandbox.directory / "elsewhere" / "snapshot.db"
    snapshot.parent.mkdir()
    content = daemon.request("/api/v1/snapshot", "GET", None, **span, comm="spinner_b").body
    snapshot.write_bytes(content)

    served = Daemon(sandbox, db=snapshot, command="serve")
    assert served.text("profile") == daemon.text("profile", **span, comm="spinner_b") != ""
    assert [process["name"] for process in served.json("processes")["processes"]] == ["spinner_b"]
    assert served.json("status")["mode"] == "serve"
    assert served.request("/api/v1/pause", "POST").status == 409
    assert served.request("/api/v1/profile", seconds=1).status == 400
    assert served.stop() == 0
    assert list(snapshot.parent.iterdir()) == [snapshot] and snapshot.read_bytes() == content


def test_serve_without_a_token_file_leaves_nothing_behind(history: History) -> None:
    sandbox, daemon, span = history
    snapshot, scratch = sandbox.directory / "kept" / "snapshot.db", sandbox.directory / "scratch"
    snapshot.parent.mkdir()
    scratch.mkdir()
    snapshot.write_bytes(daemon.request("/api/v1/snapshot", "GET", None, **span).body)
    command: list[Word] = [PILOTLIGHT, "serve", "--db", snapshot, "--listen", "127.0.0.1:0"]
    serve = sandbox.spawn_outside(*command, stderr=subprocess.PIPE, env={"TMPDIR": str(scratch)})
    assert serve.stderr
    token, url = (serve.stderr.readline().split()[-1] for _ in range(2))
    assert os.path.dirname(token) == str(scratch) and os.stat(token).st_mode & 0o777 == 0o600
    assert "spinner_b" in pilotlight("query", "--url", url, "--token-file", token, check=True).stdout
    assert "--token-file" in pilotlight("query", "--url", url).stderr
    copy = ["query", "snapshot", "--db", str(snapshot), "-o", str(sandbox.directory / "copy.db")]
    pilotlight(*copy, check=True, env={"TMPDIR": str(scratch / "absent")})  # it needs no temporary file
    serve.terminate()
    assert serve.wait() == 0
    assert list(snapshot.parent.iterdir()) == [snapshot] and not list(scratch.iterdir())


def test_mistakes_are_refused_before_anything_is_done(history: History) -> None:
    sandbox, daemon, _ = history
    assert daemon.request("/api/v1/pause", "POST", pid=1).status == 400

    picture = sandbox.directory / "scheduler.png"
    assert pilotlight("query", "scheduler", "--db", daemon.db, "-o", picture).returncode == 2
    assert not picture.exists()

    db = sandbox.directory / "unmade" / "profiles.db"
    for mistake in (["--listen", "7420"], ["--listen", "127.0.0.1:0", "--debuginfod", daemon.url, "--max-size", "6M"]):
        result = pilotlight("daemon", "--config", "/dev/null", "--cgroup", sandbox.cgroup, "--db", db, *mistake)
        assert result.returncode == 2 and not db.parent.exists(), result

    with socket.create_server(("127.0.0.1", 0)) as other:
        doctor = ["doctor", "--config", "/dev/null", "--db", str(daemon.db), "--listen"]
        assert "MISSING  port" in pilotlight(*doctor, f"127.0.0.1:{other.getsockname()[1]}").stdout
        assert "ok       port" in pilotlight(*doctor, daemon.url.removeprefix("http://")).stdout


def test_top_redraws_on_a_key_and_gives_the_terminal_back(history: History) -> None:
    sandbox, daemon, span = history
    source = ["--url", daemon.url, "--token-file", str(daemon.token_path), *flags(span)]
    lines = pilotlight("top", *source, check=True).stdout.splitlines()
    assert "spinner_a" in lines[3] and "(exited)" in lines[3]
    assert lines[next(i for i, line in enumerate(lines) if "FUNCTION" in line) + 1].endswith("spinner_burn")

    ours, theirs = pty.openpty()
    sandbox.callback(os.close, ours)
    sandbox.callback(os.close, theirs)
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 20, 70, 0, 0))
    before = termios.tcgetattr(theirs)
    top = sandbox.spawn_outside(PILOTLIGHT, "top", *source, stdin=theirs, stdout=theirs)
    shown = bytearray()

    def shows(text: bytes) -> bool:
        if select.select([ours], [], [], 0.1)[0]:
            shown.extend(os.read(ours, 65536))
        return text in shown

    wait_for(lambda: shows(b"spinner_burn"), "the first screen")
    os.write(ours, b"o")
    wait_for(lambda: shows(b"offcpu over"), "the off-CPU screen")
    os.write(ours, b"q")
    wait_for(lambda: shows(b"\033[?1049l"), "the usual screen")
    assert top.wait() == 0 and termios.tcgetattr(theirs) == before


def test_query_and_top_find_the_daemon_and_its_token_by_themselves(sandbox: Sandbox) -> None:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"127.0.0.1:{unused.getsockname()[1]}"
    private_run = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /run && exec "$@"', "-"]
    daemon = Daemon(sandbox, "--listen", address, prefix=private_run)
    sandbox.spawn(workload("spinner_a"))
    daemon.wait_for_weight(10, "spin_in_a")
    for command in ("query", "top"):
        assert "spin_in_a" in sandbox.run("nsenter", "--mount", "--target", daemon.process.pid, PILOTLIGHT, command)


def test_answers_reach_the_current_second_and_a_wait_stalls_nobody(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--hz", 997, "--bucket", "1m")
    with ThreadPoolExecutor(8) as pool:
        waits = [pool.submit(daemon.request, "/api/v1/profile", seconds=3600) for _ in range(8)]
        sandbox.run(workload("spinner_a"), 200)
        wait_for(lambda: daemon.folded().weight("spin_in_a") > 150, "samples of the open bucket", 20)

        sandbox.spawn(workload("spinner_b"))
        asked = time.time()
        answer = daemon.json("functions", seconds=1)
        assert asked - 0.002 <= answer["from"] and answer["to"] == pytest.approx(answer["from"] + 1, abs=0.002)
        assert answer["to"] <= time.time()
        assert "spin_in_a" not in [function["name"] for function in answer["functions"]] != []

        assert not any(wait.done() for wait in waits)
        assert daemon.stop() == 0
