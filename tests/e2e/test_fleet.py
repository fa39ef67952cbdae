"""`serve --clickhouse` answers for three real daemons what they add up to, and what only a fleet can tell."""

import json
import os
import shutil
import socket
from collections import Counter
from typing import Any, Iterator

import jsonschema  # type: ignore[import]
import pytest

from harness.clickhouse import ClickHouse, CurrentClickHouse
from harness.daemon import pilotlight
from harness.fleet import HOSTS, PODS, REQUESTS, Fleet, serve_fleet, stage_fleet
from harness.paths import PILOTLIGHT, ROOT
from harness.sandbox import Sandbox

CANARY = HOSTS[2]
NOBODY = 65534


@pytest.fixture(scope="module", params=[ClickHouse, pytest.param(CurrentClickHouse, marks=pytest.mark.full)], ids=["18.16", "26.7"])
def fleet(request: pytest.FixtureRequest) -> Iterator[Fleet]:
    if os.geteuid() != 0:
        pytest.skip("profiling needs root")
    with Sandbox() as sandbox:
        yield stage_fleet(sandbox, request.param)


@pytest.mark.parametrize(
    "selection",
    [
        {},
        {"service": "cart", "group": "pod"},
        {"group": "service"},
        {"pod": f"shop/{PODS[0]}"},
        {"namespace": "shop", "workload": "cart", "container": "app", "lines": 1},
        {"group": "label:route", "unit": "shop"},
        {"label": "route=/cart", "match": "main"},
        {"kind": "offcpu", "group": "thread", "hide_idle": 1, "service": "ledger"},
        {"kind": "offcpu", "group": "object", "reason": "lock", "weight": "count"},
        {"kind": "wall", "comm": "locks", "thread": "^read"},
        {"kind": "tasks", "label": "route=/sleep"},
        {"kind": "inuse", "service": "shop"},
        {"kind": "faults"},
    ],
    ids=str,
)
def test_a_flame_graph_is_the_sum_of_the_hosts(fleet: Fleet, selection: dict[str, Any]) -> None:
    expected = fleet.hosts_stacks(**selection)
    # Each host rounds its own microseconds.
    rounding = len(HOSTS) if selection.get("kind") in ("offcpu", "wall", "tasks") and "weight" not in selection else 0
    found = fleet.folded(**selection).stacks
    assert expected and not {stack for stack in {*found, *expected} if abs(found.get(stack, 0) - expected[stack]) > rounding}


def test_hosts_select_and_group(fleet: Fleet) -> None:
    assert len(fleet.shards) == 1 or all(int(shard.sql("SELECT count() FROM batches", "pilotlight_shard")) for shard in fleet.shards)
    totals = {host: daemon.folded(**fleet.span).total for host, daemon in fleet.daemons.items()}
    roots: Counter[str] = Counter()
    for stack, weight in fleet.folded(group="host").stacks.items():
        roots[stack.split(";")[0]] += int(weight)
    assert roots == totals
    assert fleet.folded(host=CANARY).total == fleet.folded(label="track=canary").total == totals[CANARY]
    assert fleet.folded(host=f"!{CANARY}").total == totals[HOSTS[0]] + totals[HOSTS[1]]
    timeline = fleet.ask("timeline", by="host")
    assert {series["name"]: round(series["total"] / 1e6) for series in timeline["series"]} == totals
    for name in "service", "host", "pod", "comm", "container", "namespace":
        assert fleet.folded(**{name: "') OR 1 -- * part \\"}).total == 0


def test_the_front_page_lists_services_with_their_hosts_and_pods(fleet: Fleet) -> None:
    services = {row["name"]: row for row in fleet.ask("services")["services"]}
    cart = services["cart"]
    assert (cart["host_count"], cart["pod_count"], services["ledger"]["hosts"], services["ledger"]["pods"]) == (3, 3, [HOSTS[0]], [])
    assert (set(cart["hosts"]), set(cart["pods"])) == (set(HOSTS), {f"shop/{pod}" for pod in PODS})
    assert cart["on_cpu_ns"] == sum(row["on_cpu_ns"] for host in fleet.ask_hosts("processes", service="cart") for row in host["processes"])
    assert cart["on_cpu_ns"] == pytest.approx(REQUESTS * 15e6, rel=0.25)
    assert "cart" in fleet.server.text("services", format="text", **fleet.span)


def test_the_costliest_function_names_its_services(fleet: Fleet) -> None:
    top = fleet.ask("functions", group="service", match="price_basket|look_up_stock")["functions"][0]
    assert top["name"] == "price_basket" and [group["name"] for group in top["groups"]] == ["cart", "report"]
    assert top["groups"][1]["self"] / top["self"] == pytest.approx(1 / 7, abs=0.06)


def test_the_canary_differs_from_its_peers_and_its_diff_says_how(fleet: Fleet) -> None:
    peers = fleet.ask("peers", service="cart")["peers"]
    functions = [[each["function"] for each in peer["differences"] if each["type"] == "function"] for peer in peers]
    assert (peers[0]["host"], peers[0]["pod"], functions) == (CANARY, f"shop/{PODS[2]}", [["validate_coupons"], [], []])
    assert "validate_coupons; most spend 0%" in fleet.server.text("peers", service="cart", by="host", format="text", **fleet.span)
    assert [peer["differences"] for peer in fleet.ask("peers")["peers"]] == [[]] * 3, "unlike services are not compared"
    assert "everything looks new" in fleet.server.text("diff", service="cart", format="text", **fleet.span)
    others = fleet.ask("functions", service="cart", host=HOSTS[:2])
    for sides in {"host": CANARY, "base_host": f"!{CANARY}"}, {"pod": PODS[2], "base_pod": f"!{PODS[2]}"}, {"label": "track=canary", "base_label": "track="}:
        diff = fleet.ask("diff", service="cart", **sides)
        assert (diff["quality"]["hosts"], diff["base"]["quality"]["hosts"]) == (1, 2)
        assert diff["base"]["covered_ns"] == others["covered_ns"]
        assert diff["base"]["total"] == others["total"]
        assert ("all but" in diff["baseline"]["text"]) == ("label" not in sides)
        assert diff["base_scale"] == pytest.approx(diff["covered_ns"] / others["covered_ns"], rel=0.05)
        assert (diff["changes"][0]["name"], diff["changes"][0]["base_self"]) == ("validate_coupons", 0)


def test_objects_labels_and_the_scheduler_are_those_of_the_hosts(fleet: Fleet) -> None:
    def brief(row: Any) -> Any:
        return [row[name] for name in ("type", "name", "wait_ns", "count", "function")], row["holders"][0]["function"]

    assert brief(fleet.ask("objects", service="ledger")["objects"][0]) == brief(fleet.ask_hosts("objects", service="ledger")[0]["objects"][0])
    assert fleet.ask("labels", service="shop")["labels"] == fleet.ask_hosts("labels", service="shop")[1]["labels"] != []
    ours, theirs = fleet.ask("scheduler"), fleet.ask_hosts("scheduler")
    for name in "on_cpu_ns", "runnable_ns", "sleeping_ns":
        assert sum(row[name] for row in ours["threads"]) == sum(row[name] for host in theirs for row in host["threads"]) > 0
    assert ours["latency"]["count"] == sum(host["latency"]["count"] for host in theirs) > 0
    assert ours["latency"]["max_ns"] == max(host["latency"]["max_ns"] for host in theirs)


def test_why_names_the_lock_and_its_holder(fleet: Fleet) -> None:
    ours, theirs = (
        next(finding for finding in answer["findings"] if finding["type"] == "lock")
        for answer in (fleet.ask("why", service="ledger"), fleet.ask_hosts("why", service="ledger")[0])
    )
    assert (ours["object"], ours["function"]) == (theirs["object"], theirs["function"])
    text = pilotlight("why", "ledger", "--clickhouse", fleet.shards[0].url + "?password=", "--from", fleet.span["from_"]).stdout
    assert ours["object"] in text and "PID" not in text and "?password=PASSWORD" in text


def test_why_takes_a_pod_or_a_host_and_mends_a_typo(fleet: Fleet) -> None:
    source = ("--clickhouse", fleet.shards[0].url, "--from", fleet.span["from_"])
    assert "validate_coupons" in pilotlight("why", PODS[2], *source).stdout
    assert "host=web-1" in pilotlight("why", "web-1", "--url", fleet.server.url, "--token-file", fleet.server.token_path, *source[2:]).stdout
    assert "did you mean ledger" in pilotlight("why", "ledgre", *source).stderr


def test_quality_names_the_host_that_was_paused(fleet: Fleet) -> None:
    end = min(daemon.json("status")["store"]["newest"] for daemon in fleet.daemons.values())
    (gap,) = (gap for gap in fleet.daemons[CANARY].json("timeline", **{**fleet.span, "to": end})["quality"]["gaps"] if gap["reason"] == "paused")
    quality = fleet.ask("functions", to=end)["quality"]
    (missing,) = quality["missing_hosts"]
    assert (quality["hosts"], missing["host"], missing["reason"]) == (3, CANARY, "paused")
    assert missing["missing_ns"] / 1e9 == pytest.approx(gap["to"] - gap["from"], abs=0.005)
    assert CANARY in quality["notes"][0]
    assert not fleet.ask("functions", to=end, service="ledger")["quality"]["missing_hosts"]
    assert gap in fleet.ask("timeline", to=end, host=CANARY)["quality"]["gaps"]


@pytest.mark.parametrize("view", ["services", "peers", "functions", "timeline", "objects", "scheduler", "why"])
def test_an_answer_has_its_documented_shape(fleet: Fleet, view: str) -> None:
    document = json.loads((ROOT / "schema" / "openapi.json").read_text())
    schema = document["paths"][f"/api/v1/{view}"]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
    answer = fleet.ask(view, group="service", service=["cart", "ledger"])
    jsonschema.Draft202012Validator({**schema, "components": document["components"]}).validate(answer)


def test_one_hosts_detail_is_left_to_its_daemon(fleet: Fleet) -> None:
    answer = fleet.server.request("/api/v1/stalls", host=HOSTS[0])
    assert answer.status == 400 and b"https://web-1.example:7420" in answer.body
    assert b"not pushed" in fleet.server.request("/api/v1/profile", min_wait="1ms").body
    assert b"serve --clickhouse" in fleet.daemons[CANARY].request("/api/v1/peers").body


def test_serve_needs_no_privileges(fleet: Fleet) -> None:
    program = shutil.copy(PILOTLIGHT, fleet.sandbox.directory / "pilotlight")
    server = serve_fleet(fleet.sandbox, fleet.shards[0].url, "--no-auth", program=program, user=NOBODY, group=NOBODY)
    assert server.folded(**fleet.span).stacks == fleet.folded().stacks


def test_a_slow_an_absent_and_a_wrong_server_are_named(fleet: Fleet) -> None:
    def failure(url: str) -> tuple[int, str]:
        server = serve_fleet(fleet.sandbox, url, "--clickhouse-timeout", "1s")
        answer = server.request("/api/v1/services")
        assert server.json("status")["problems"]
        return answer.status, json.loads(answer.body)["error"]

    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        status, message = failure(url)
        assert status == 504 and "did not answer in 1 s" in message
    status, message = failure(url)
    assert status == 502 and "cannot reach ClickHouse" in message
    result = pilotlight("query", "--clickhouse", f"{fleet.shards[0].url}?database=system")
    assert result.returncode == 1 and "lacks this version's tables" in result.stderr


def test_an_assistant_gets_the_fleets_views(fleet: Fleet) -> None:
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    calls: list[tuple[str, dict[str, Any]]] = [("tools/list", {}), ("tools/call", {"name": "services", "arguments": {"from": "-1h"}})]
    lines = "\n".join(json.dumps({"jsonrpc": "2.0", "id": name, "method": name, "params": {"_meta": meta, **rest}}) for name, rest in calls)
    output = pilotlight("mcp", "--url", fleet.server.url, "--token-file", fleet.server.token_path, input=lines).stdout
    listed, services = (json.loads(line)["result"] for line in output.splitlines())
    tools = {tool["name"]: tool["inputSchema"]["properties"] for tool in listed["tools"]}
    assert "stalls" not in tools and {"service", "host"} <= set(tools["why"]) & set(tools["peers"])
    assert "cart" in services["content"][0]["text"]
