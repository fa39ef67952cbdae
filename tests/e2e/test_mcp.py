"""`pilotlight mcp`, as the official SDK's client sees it, and on lines that no client would send."""

import json
import re
from pathlib import Path
from typing import Any

import jsonschema  # type: ignore[import]

from harness.daemon import Daemon, pilotlight
from harness.paths import PILOTLIGHT, workload
from harness.runtimes import conda_prefix, npm_prefix
from harness.sandbox import Sandbox, Word

Call = tuple[str, dict[str, Any]]
META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


def session(sandbox: Sandbox, era: str, calls: list[Call], *flags: Word) -> Any:
    client = (conda_prefix("nodejs=26") / "bin/node", Path(__file__).parents[1] / "harness/mcp_client.js")
    sdk = npm_prefix("@modelcontextprotocol/client@2.6.0")
    process = sandbox.spawn_outside(*client, sdk, era, json.dumps(calls), PILOTLIGHT, "mcp", *flags)
    seen = json.loads(process.communicate()[0])
    assert not seen["faults"] and seen["server"]["name"] == "pilotlight"
    return seen


def text_of(result: Any, is_error: bool = False) -> str:
    assert result["isError"] == is_error, result
    (content,) = result["content"]
    return str(content["text"])


def views() -> set[str]:
    return set(pilotlight("query", "none").stderr.strip().partition("name one view of ")[2].split(", "))


def test_the_sdks_client_gets_every_view_from_a_daemon_and_from_its_store(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox)
    spinner = sandbox.spawn(workload("spinner_a"), 600000)
    daemon.wait_for_weight(50, "spin_in_a")
    daemon.json("pause", "POST")
    total = daemon.folded(comm="spinner_a").total
    names = sorted(views() - {"snapshot", "services", "peers"})
    calls: list[Call] = [
        ("profile", {"pid": [spinner.pid], "format": "folded", "lines": False, "comm": None}),
        ("functions", {"comm": "spinner_a", "limit": 1}),
        ("processes", {"format": "json"}),
        ("functions", {"from": "yesteryear"}),
        ("profile", {"format": "png"}),
        ("processes", {"seconds": 3600}),
        ("pause", {}),
    ]
    live = ["--url", daemon.url, "--token-file", f"{daemon.token_path}.read"]
    for era, revision, flags in ("auto", "2026-07-28", live), ("legacy", "2025-11-25", ["--db", str(daemon.db)]):
        seen = session(sandbox, era, calls + [(name, {}) for name in names], *flags)
        assert seen["revision"] == revision
        assert seen["tools"][0]["name"] == "why"
        assert sorted(tool["name"] for tool in seen["tools"]) == names
        for tool in seen["tools"]:
            jsonschema.Draft202012Validator.check_schema(tool["inputSchema"])
            assert tool["annotations"]["readOnlyHint"] and tool["description"]
            assert {"from", "pod", "namespace", "workload"} <= set(tool["inputSchema"]["properties"]), tool["name"]
        assert "$ref" not in json.dumps(seen["tools"])

        folded, functions, processes, bad_time, picture, wait, pause, *defaults = seen["results"]
        assert sum(map(int, re.findall(r"^spinner_a;.* (\d+)$", text_of(folded), re.MULTILINE))) == total
        assert re.search(r"FUNCTION\n.* spinner_a .*\nand \d+ more", text_of(functions))
        assert spinner.pid in [row["pid"] for row in json.loads(text_of(processes))["processes"]]
        assert text_of(bad_time, True).startswith("from: ") and text_of(picture, True).startswith("format: ")
        assert "no such argument; it takes from, to" in text_of(wait, True)
        assert pause == {"code": -32602}
        for name, result in zip(names, defaults):
            assert 0 < len(text_of(result)) < 8000 and not text_of(result).startswith("{"), name
        if era == "auto":  # The daemon is younger than the last five minutes.
            assert "Note: nothing was collected for" in text_of(folded)


def exchange(lines: list[Any], *flags: Word) -> list[Any]:
    result = pilotlight("mcp", *flags, input="".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines))
    assert (result.returncode, result.stderr) == (0, "")
    return [json.loads(line) for line in result.stdout.splitlines()]


def request(id: Any, method: str, **params: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def test_bad_lines_get_the_specifications_errors_and_long_answers_are_cut(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--hz", 1000)
    sandbox.spawn(workload("branches"), 10, 600000)
    daemon.wait_for_weight(200)
    daemon.stop()
    cases: list[tuple[Any, Any, int]] = [
        ("{", None, -32700),
        ("[" * 100_000, None, -32700),
        ('"' + "x" * 2_000_000 + '"', None, -32600),
        ("[]", None, -32600),
        (request(None, "ping"), None, -32600),
        ({"id": 1, "method": "ping"}, 1, -32600),
        (request("a", "resources/list", _meta=META), "a", -32601),
        (request(2, "tools/list"), 2, -32602),
        (request(3, "tools/list", _meta={**META, "io.modelcontextprotocol/protocolVersion": "1900-01-01"}), 3, -32022),
        (request(4, "tools/call", _meta=META, name="profile", arguments=[]), 4, -32602),
    ]
    silent = ["", {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}, {"jsonrpc": "2.0", "id": 9, "result": {}}]
    answers = exchange(silent + [line for line, _, _ in cases], "--db", daemon.db)
    assert [(answer.get("id"), answer["error"]["code"]) for answer in answers] == [(id, code) for _, id, code in cases]

    calls = [request(name, "tools/call", name="profile", arguments={"format": name, "exclude": "kernel"}) for name in ("folded", "json")]
    hello, (folded, tree) = exchange([request(0, "initialize", protocolVersion="2025-03-26"), calls], "--db", daemon.db, "--max-answer", "1KiB")
    assert hello["result"]["protocolVersion"] == "2025-03-26"
    assert re.search(r" \d+\n\[Cut after \d{1,4} of \d+ bytes", text_of(folded["result"]))
    assert "ask for text" in text_of(tree["result"], True)

    (gone,) = exchange([request(1, "tools/call", _meta=META, name="processes")], "--url", daemon.url)
    assert "start the daemon" in text_of(gone["result"], True)
    assert pilotlight("mcp", "--db", sandbox.directory / "none", input="").returncode == 1
