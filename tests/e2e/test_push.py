"""What is pushed adds up to what is stored, through outages, refusals, restarts and kills."""

import gzip
import json
import re
import ssl
import subprocess
import threading
import time
from pathlib import Path
from typing import Any, Iterator
from xml.etree import ElementTree

import pytest

from harness.allocation import do_rounds
from harness.clickhouse import ClickHouse, CurrentClickHouse, start_clickhouse
from harness.daemon import Daemon, pilotlight
from harness.folded import Folded
from harness.paths import ROOT, workload
from harness.receiver import Answer, Receiver
from harness.sandbox import Sandbox
from harness.services import go_service, labelled_server
from harness.waiting import wait_for

CONTAINER = "0123456789abcdef" * 4
EVERY_SECOND = ("--push-interval", "1s")
PERIOD_NS = 10**9 // 99
TARGETS = ("pyroscope", "parca", "otlp")


@pytest.fixture
def receiver() -> Iterator[Receiver]:
    with Receiver() as server:
        yield server
    assert not server.faults


def push_flags(receiver: Receiver) -> list[str]:
    return [*EVERY_SECOND, *(word for target in TARGETS for word in (f"--{target}", receiver.url))]


def figures(daemon: Daemon, target: str) -> Any:
    return daemon.json("status")["push"][target]


def finish(daemon: Daemon, *targets: str) -> None:
    """Pauses collection, which seals everything, and waits until all of it is pushed."""
    daemon.json("pause", "POST")
    newest = daemon.json("status")["store"]["newest"]
    for target in targets:
        wait_for(lambda: bool(figures(daemon, target)["until_timestamp_seconds"] >= newest - 0.002), f"pushes to {target}")


def test_three_targets_get_the_stored_totals_with_labels(sandbox: Sandbox, receiver: Receiver) -> None:
    headers = sandbox.directory / "headers"
    headers.write_bytes(b"\xef\xbb\xbf# the tenant\rX-Scope-OrgID: shop \r\n\r\n")
    headers.chmod(0o600)
    daemon = Daemon(sandbox, *push_flags(receiver), "--pyroscope-headers", headers, "--push-host", "h1", "--push-label", 'zone=a"é')
    sandbox.spawn(workload("spinner_a"), 600000, cgroup=sandbox.child_cgroup("web.service"))
    sandbox.spawn("sh", "-c", "while sleep 0.2; do :; done", cgroup=sandbox.child_cgroup(f"docker-{CONTAINER}.scope"))
    daemon.wait_for_weight(100, "spin_in_a")
    finish(daemon, *TARGETS)
    for target in TARGETS:
        for pattern in ("", "^spinner_a;_start;.*;main;spin_in_a"):
            assert receiver.total(target, "cpu", pattern) == daemon.folded().weight(pattern) * PERIOD_NS
        assert receiver.total(target, "off_cpu") / 1000 == pytest.approx(daemon.folded(kind="offcpu").total, abs=5)
        assert receiver.total(target, "off_cpu", "^sleep;") > 0
        assert receiver.total(target, "fault_space") == daemon.folded(kind="faults").total
    labels = [profile.labels for profile in receiver.profiles]
    assert {"__name__": "process_cpu", "host": "h1", "service_name": "web", "unit": "web.service", "zone": 'a"é'} in labels
    assert {"__name__": "process_cpu", "host.name": "h1", "service.name": "web", "systemd.unit": "web.service", "zone": 'a"é'} in labels
    for label in "container", "container.id":
        assert {one.get(label) for one in labels} == {CONTAINER, None}
    assert {headers.get("X-Scope-OrgID") for _, headers in receiver.requests} == {"shop", None}
    assert b'pilotlight_push_lag_seconds{target="otlp"}' in daemon.request("/metrics").body


def test_allocations_are_pushed_as_bytes(sandbox: Sandbox, receiver: Receiver) -> None:
    daemon = Daemon(sandbox, *push_flags(receiver), "--hz", 997, "--alloc-budget", 100)
    process = sandbox.spawn(workload("allocate"), "family", stdin=subprocess.PIPE)
    assert process.stdout and process.stdout.readline() == "ready\n"
    daemon.json("alloc", "POST", pid=process.pid, seconds=600)
    allocated, _ = do_rounds(process, 60)
    daemon.wait_for_weight(0.9 * allocated, kind="alloc")
    finish(daemon, *TARGETS)
    stored = daemon.folded(kind="alloc")
    for target in TARGETS:
        assert receiver.total(target, "alloc_space") == pytest.approx(allocated, rel=0.1)
        for pattern in ("", ";main;many_small", ";main;few_large"):
            assert receiver.total(target, "alloc_space", pattern) == stored.weight(pattern) > 0
    names = {(one.target, one.labels.get("__name__"), one.labels.get("__delta__")) for one in receiver.profiles if one.value_type == "alloc_space"}
    assert names == {("pyroscope", "memory", "false"), ("parca", "memory", None), ("otlp", "memory", None)}


@pytest.mark.parametrize("depth, milliseconds", [pytest.param(10, 4500, marks=pytest.mark.full), (200, 800)], ids=["many stacks", "many bytes"])
def test_a_batch_past_the_limits_is_split_and_adds_up(sandbox: Sandbox, receiver: Receiver, depth: int, milliseconds: int) -> None:
    wait_for(lambda: time.time() % 3600 < 3570, "an hour with room for the whole batch")
    daemon = Daemon(sandbox, *push_flags(receiver), "--hz", 5000, "--bucket", "1h")
    sandbox.run(workload("branches"), depth, milliseconds)
    finish(daemon, *TARGETS)
    stored = daemon.folded(comm="branches")
    assert (len(stored.stacks) > 16000) == (depth == 10)
    for target in TARGETS:
        series = [one for one in receiver.profiles if (one.target, one.value_type) == (target, "cpu")]
        parts = [one for one in series if next(iter(one.stacks)).startswith("branches;")]
        assert len({part.to_ns for part in parts}) == 1, "one batch"
        assert len({part.from_ns for part in parts}) == len(parts) > 1, "servers drop a profile with another's time"
        assert max(len(part.stacks) for part in parts) <= 16000
        assert receiver.total(target, "cpu", "^branches;") == stored.total * 10**9 / 5000


def test_the_backlog_follows_a_hang_an_outage_and_a_kill(sandbox: Sandbox, receiver: Receiver) -> None:
    released = threading.Event()
    sandbox.callback(released.set)

    def hang() -> Answer:
        released.wait()
        return 503, {}, b""

    receiver.interfere = hang
    flags = ("--parca", receiver.url, *EVERY_SECOND, "--push-timeout", "1s")
    daemon = Daemon(sandbox, *flags)
    sandbox.spawn(workload("spinner_a"), 600000)
    wait_for(lambda: "Timeout" in figures(daemon, "parca")["problem"], "the time-out")
    daemon.wait_for_weight(daemon.folded().total + 20)
    assert figures(daemon, "parca")["lag_seconds"] > 1
    daemon.process.kill()
    daemon.process.wait()
    answers: list[Answer] = [(429, {"Retry-After": "3"}, b"")]
    receiver.interfere = lambda: answers.pop() if answers else None
    receiver.requests.clear()
    for _ in range(2):  # The second daemon must not send again what the first has sent.
        again = Daemon(sandbox, *flags)
        finish(again, "parca")
        assert receiver.total("parca", "cpu") == again.folded(from_="-1h").total * PERIOD_NS > 0
        again.stop()
    assert receiver.requests[1][0] - receiver.requests[0][0] >= 3


def test_what_is_refused_is_counted_and_does_not_block(sandbox: Sandbox, receiver: Receiver) -> None:
    partial_success = b"\x0a\x06\x08\x01\x12\x02no"
    answers: list[Answer] = [(200, {}, partial_success), (400, {}, b"too old"), (400, {}, b"too old"), (503, {}, b"")]
    receiver.interfere = lambda: answers.pop() if answers else None
    daemon = Daemon(sandbox, "--otlp", receiver.url.replace("//", "//user:secret@"), *EVERY_SECOND)
    sandbox.spawn(workload("spinner_a"), 600000)
    wait_for(lambda: receiver.profiles, "a later push")
    assert (figures(daemon, "otlp")["refusals"], figures(daemon, "otlp")["failures"]) == (3, 1)
    assert daemon.log().count("too old") == 1 and "1 profiles: no" in daemon.log() and "secret" not in daemon.log()


def test_nothing_is_lost_to_a_url_that_answers_with_a_page(sandbox: Sandbox, receiver: Receiver) -> None:
    receiver.interfere = lambda: (200, {"Content-Type": "text/html"}, b"<!doctype html><title>Parca</title>")
    daemon = Daemon(sandbox, *push_flags(receiver))
    sandbox.spawn(workload("spinner_a"), 600000)
    for target in TARGETS:
        wait_for(lambda: f"web page; check the path in --{target}" in figures(daemon, target)["problem"], "the problem")
        assert figures(daemon, target)["requests"] == 0
    receiver.interfere = lambda: None
    finish(daemon, *TARGETS)
    assert [receiver.total(target, "cpu") for target in TARGETS] == [daemon.folded().total * PERIOD_NS] * len(TARGETS)


def test_a_certificate_must_be_trusted(sandbox: Sandbox) -> None:
    key, certificate = sandbox.directory / "key.pem", sandbox.directory / "certificate.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-newkey", "rsa:2048", "-nodes"]
    subprocess.run(["openssl", "req", "-x509", *subject, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    sandbox.spawn(workload("spinner_a"), 600000)
    with Receiver(tls) as secure:
        daemon = Daemon(sandbox, "--pyroscope", secure.url, *EVERY_SECOND)
        wait_for(lambda: "certificate" in figures(daemon, "pyroscope")["problem"], "the refusal")
        daemon.stop()
        assert not secure.requests
        Daemon(sandbox, "--pyroscope", secure.url, *EVERY_SECOND, "--push-ca-file", certificate)
        wait_for(lambda: secure.profiles, "a push")


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--parca", "parca:7070"], "--parca: give a URL"),
        (["--push-label", "a-b=c"], "NAME=VALUE"),
        (["--push-label", "host=c"], "a label host already"),
    ],
)
def test_a_bad_setting_is_named(sandbox: Sandbox, flags: list[str], words: str) -> None:
    scope = ("--cgroup", sandbox.cgroup, "--listen", "127.0.0.1:0", "--config", "/dev/null")
    result = pilotlight("daemon", "--db", sandbox.directory / "db", *scope, *flags)
    assert result.returncode != 0 and words in result.stderr


def query(url: str, *flags: str) -> str:
    result = pilotlight("query", "--clickhouse", url, "--from", "-1h", *flags)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_every_target_gets_tasks_and_the_labels_that_last(sandbox: Sandbox, receiver: Receiver) -> None:
    (server,) = start_clickhouse(sandbox, 1)
    daemon = Daemon(sandbox, *push_flags(receiver), "--clickhouse", server.url, "--hz", 1000, "--push-label", "method=ours")
    go_service(sandbox, "/cart,/health=1=2ms", "/sleep=2")
    sandbox.spawn_ready(*labelled_server(sandbox, "local-exec"), stdin=subprocess.PIPE)
    for label in ("route=/cart", "route=/health", "trace_id=" + "a1" * 16):
        daemon.wait_for_weight(10, label=label)
    daemon.wait_for_weight(1, kind="tasks", label="route=/sleep")
    finish(daemon, *TARGETS, "clickhouse")
    as_series = {"route=/cart": "route=/cart", "http.route=/cart": "http_route=/cart", "method=GET": "exported_method=GET"}
    as_series["service.name=checkout"] = "exported_service_name=checkout"
    for target in TARGETS:
        pushed = receiver.by_label(target, "cpu")
        for label, renamed in as_series.items():
            assert pushed[label if target == "otlp" else renamed] == daemon.folded(label=label).total * 10**6 > 0, (target, label)
        assert not any("_id=" in label for label in pushed)
        parked = daemon.folded(kind="tasks", label="route=/sleep").total
        assert receiver.by_label(target, "parked")["route=/sleep"] / 1000 == pytest.approx(parked, rel=0.001)
    for selection in ({"group": "label:route"}, {"label": "http.route=/cart"}, {"label": "route="}):
        fleet = Folded(query(server.url, *(f"--{name}={value}" for name, value in selection.items())))
        assert fleet.stacks == daemon.folded(**selection).stacks, selection
    asleep = Folded(query(server.url, "--kind=tasks", "--reason=sleep"))
    assert asleep.total == pytest.approx(daemon.folded(kind="tasks", reason="sleep").total, rel=0.001)
    assert "not pushed" in pilotlight("query", "--clickhouse", server.url, "--label", "trace_id=a1").stderr
    assert b"/health" in gzip.decompress(daemon.request("/api/v1/profile", format="pprof").body)


def test_two_hosts_on_two_shards_count_once(sandbox: Sandbox) -> None:
    servers = start_clickhouse(sandbox, 2)
    url = servers[0].url
    names = [f"host'{number}" for number in range(9)]
    shards = [servers[0].sql(f"SELECT cityHash64(unhex('{name.encode().hex()}')) % 2") for name in names]
    hosts = {names[shards.index("0")]: "spinner_a", names[shards.index("1")]: "spinner_b"}

    def start(host: str) -> Daemon:
        flags = ("--clickhouse", url, *EVERY_SECOND, "--push-host", host, "--push-label", "zone=a")
        return Daemon(sandbox, *flags, scope=["--cgroup", sandbox.cgroup / f"{hosts[host]}.service"], db=sandbox.directory / host / "db")

    for program in hosts.values():
        sandbox.spawn(workload(program), 600000, cgroup=sandbox.child_cgroup(f"{program}.service"))
    daemons = {host: start(host) for host in hosts}
    wait_for(lambda: servers[0].sql("SELECT uniqExact(host) FROM samples") == "2", "both hosts")
    servers[1].kill()
    first, second = hosts
    wait_for(lambda: bool(figures(daemons[second], "clickhouse")["failures"]), "the outage")
    servers[1].start()
    finish(daemons[first], "clickhouse")
    # Without its cursor a daemon sends everything again, as it does one batch after a lost answer.
    daemons[first].stop()
    Path(f"{daemons[first].db}.server/clickhouse.cursor").unlink()
    daemons[first] = start(first)
    for host, daemon in daemons.items():
        finish(daemon, "clickhouse")
        assert Folded(query(url, "--host", host)).stacks == daemon.folded(from_="-1h").stacks
        waits = {"kind": "offcpu", "state": "runnable", "group": "thread", "thread": "^spin", "unit": hosts[host]}
        fleet = Folded(query(url, *(f"--{name}={value}" for name, value in waits.items())))
        assert fleet.total == pytest.approx(daemon.folded(from_="-1h", **waits).total, abs=1)
    assert [server.sql("SELECT uniqExact(host) FROM samples", "pilotlight_shard") for server in servers] == ["1", "1"]
    assert Folded(query(servers[1].url)).total == sum(daemon.folded(from_="-1h").total for daemon in daemons.values())
    assert query(url, "--cgroup", str(sandbox.cgroup / "spinner_b.service")) == query(url, "--host", second) != ""
    assert query(url, "--comm", "') OR 1 --") == ""
    diff = query(url, "diff", "--format", "folded", "--host", first, "--base-host", second)
    assert re.search(r"spin_in_a\S* 0 [1-9]", diff) and re.search(r"spin_in_b\S* [1-9][\d.]* 0$", diff, re.MULTILINE)
    assert "spin_in_a" in query(url, "--format", "animated")


@pytest.mark.full
@pytest.mark.parametrize("kind", [ClickHouse, CurrentClickHouse], ids=["18.16", "26.7"])
def test_clickhouse_answers_as_the_daemon_does_in_every_format(sandbox: Sandbox, kind: type[ClickHouse]) -> None:
    (server,) = start_clickhouse(sandbox, 1, kind)
    daemon = Daemon(sandbox, "--clickhouse", server.url, *EVERY_SECOND, "--push-host", "h1", "--push-label", "zone=a")
    sandbox.run(workload("spinner_a"), 1000, cgroup=sandbox.child_cgroup("web.service"))
    sandbox.run("sleep", "2")
    sandbox.run(workload("spinner_b"), 500, cgroup=sandbox.child_cgroup(f"docker-{CONTAINER}.scope"))
    finish(daemon, "clickhouse")
    span: dict[str, Any] = {"from": int(daemon.started) - 1, "to": int(time.time()) + 1}

    def ask(*view: str, **selection: Any) -> str:
        return query(server.url, *view, *(f"--{name}={value}" for name, value in {**span, **selection}.items()))

    (spinner,) = (process for process in daemon.json("processes")["processes"] if process["name"] == "spinner_a")
    selections: list[dict[str, Any]] = [
        {"unit": "web"},
        {"container": CONTAINER[:12]},
        {"pid": spinner["pid"], "exe": spinner["exe"], "process": spinner["id"], "cgroup": spinner["cgroup"]},
        {"comm": "spinner_b", "group": "pool", "thread": "^spin"},
        {"kind": "offcpu", "state": "sleeping", "reason": "sleep", "comm": "sleep"},
    ]
    for selection in selections:
        assert ask(**selection) == daemon.text("profile", **span, **selection) != ""
    assert ask(container="f00") == ask(host="h2") == ""
    fleet, local = json.loads(ask("functions", unit="web")), daemon.json("functions", **span, unit="web")
    assert sorted(map(str, fleet["functions"])) == sorted(map(str, local["functions"]))
    changes = json.loads(ask("diff", comm="spinner_a", base_comm="spinner_b"))
    assert changes["covered_ns"] == changes["base"]["covered_ns"] > 2e9
    assert changes["total"] > 1.5 * changes["base"]["total"] > 0
    for name in "json", "flat", "svg", "html", "cpuprofile", "speedscope", "text":
        assert "spin_in_a" in ask(format=name), name
    boxes = ElementTree.fromstring(ask(format="animated", slices=span["to"] - span["from"])).iterfind("{*}g/{*}g")
    steps = {str(box[0].text).split()[0]: [float(word) for word in box.attrib["data-weight"].split()] for box in boxes}
    first, second = ([step for step, weight in enumerate(steps[name]) if weight] for name in ("spinner_a", "spinner_b"))
    assert max(first) < min(second) and sum(steps["all"]) == daemon.folded().total
    (example,) = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/fleet.md").read_text(), re.DOTALL)
    assert server.sql(example).startswith("web\t")
    assert "ask a daemon" in pilotlight("query", "tenancy", "--clickhouse", server.url).stderr


@pytest.mark.full
def test_current_clickhouse_takes_the_tables_of_a_cluster(sandbox: Sandbox) -> None:
    server, _ = start_clickhouse(sandbox, 2, CurrentClickHouse)
    assert server.sql("SELECT count() FROM system.tables WHERE engine = 'Distributed'") == "8"
