"""The server is closed: tokens, cookies, other sites, TLS, a proxy's prefix, and limits."""

import http.client
import json
import re
import select
import socket
import subprocess
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from harness.daemon import Answer, Daemon, pilotlight
from harness.paths import ROOT, workload
from harness.sandbox import Sandbox
from harness.waiting import PATIENCE_SECONDS, wait_for

PATHS = json.loads((ROOT / "schema" / "openapi.json").read_text())["paths"]
ROUTES = [(method.upper(), path.replace("{pid}", "1")) for path in PATHS for method in PATHS[path]]


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def connect(daemon: Daemon) -> socket.socket:
    return socket.create_connection(("127.0.0.1", urllib.parse.urlsplit(daemon.url).port or 0), PATIENCE_SECONDS)


def send(daemon: Daemon, request: str) -> Answer:
    """Sends exactly this text, and follows no redirect."""
    with connect(daemon) as connection, closing(http.client.HTTPResponse(connection)) as response:
        with suppress(ConnectionError):  # a refusal may come before all is sent
            connection.sendall(request.encode())
        response.begin()
        return Answer(response.status, response.headers, response.read())


def get(daemon: Daemon, target: str, *headers: str) -> Answer:
    host = urllib.parse.urlsplit(daemon.url).netloc
    return send(daemon, "\r\n".join([f"GET {target} HTTP/1.1", f"Host: {host}", *headers, "\r\n"]))


def test_no_token_no_data_and_the_read_token_changes_nothing(daemon: Daemon) -> None:
    wrong: list[dict[str, str]] = [{}, bearer(""), bearer(daemon.token[:-1]), {"Cookie": f"token={daemon.token}"}]
    for method, path in [*ROUTES, ("GET", "/nowhere")]:
        for headers in wrong:
            answer = daemon.request(path, method, headers)
            assert answer.status == (200 if path == "/healthz" else 401), path
            assert path == "/healthz" or list(json.loads(answer.body)) == ["error"]
    assert daemon.request("/api/v1/processes", headers={}, token=daemon.token).status == 401

    reader = bearer(Path(f"{daemon.token_path}.read").read_text().strip())
    assert json.loads(daemon.request("/api/v1/status", headers=reader).body)["can_control"] is False
    for method, path in ROUTES:
        if method == "POST":
            assert daemon.request(path, method, reader, pid=daemon.process.pid).status == 403
            assert daemon.request(path).status == 405
    for route, paused in (("status", False), ("pause", True), ("resume", False)):
        daemon.text(route, "GET" if route == "status" else "POST")
        assert daemon.json("status")["collector"]["paused"] is paused
    assert daemon.token not in daemon.log()


def test_a_browser_logs_in_under_a_prefix_and_other_sites_cannot_use_its_cookie(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--path-prefix", "ops/pilotlight/", "--allow-host", "proxy.example")
    prefix = "/ops/pilotlight"
    for next_page, expected in {"/pid/7?from=-1h": "/pid/7?from=-1h", "//other.example": "/", "/?\r\nX:1": "/"}.items():
        login = get(daemon, f"{prefix}/login?" + urllib.parse.urlencode({"token": daemon.token, "next": next_page}))
        assert (login.status, login.headers["Location"]) == (303, prefix + expected)
    cookie, *attributes = login.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Strict", f"Path={prefix}"} <= set(attributes) and daemon.token not in cookie

    page = daemon.request("/pid/7", headers={"Cookie": cookie})
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    assets = re.findall(r'(?:src|href)="(/[^"]*)"', page.body.decode())
    assert sorted(assets) == [f"{prefix}/app.css", f"{prefix}/app.js"]
    for asset in assets:
        assert get(daemon, asset, f"Cookie: {cookie}").status == 200
        assert get(daemon, asset.removeprefix(prefix), f"Cookie: {cookie}").status == 200
    assert b"pilotlight url" in get(daemon, prefix, "Accept: text/html").body
    assert daemon.request("/api/v1/profile", format="svg").headers["Content-Security-Policy"].startswith("sandbox")

    def pause_from(origin: str) -> int:
        return daemon.request("/api/v1/pause", "POST", {"Cookie": cookie, "Origin": origin}).status

    assert pause_from("http://other.example") == pause_from("http://127.0.0.1:1") == 403
    assert daemon.json("status")["collector"]["paused"] is False
    assert pause_from(daemon.url.removesuffix(prefix)) == pause_from("https://proxy.example") == 200
    for host, status in {"other.example": 403, "proxy.example": 200, "localhost:9": 200}.items():
        assert daemon.request("/api/v1/status", headers={**bearer(daemon.token), "Host": host}).status == status


def test_tls_serves_only_clients_that_trust_the_certificate(sandbox: Sandbox) -> None:
    cert, key = sandbox.directory / "cert.pem", sandbox.directory / "key.pem"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test",
         "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert], check=True, capture_output=True)
    daemon = Daemon(sandbox, "--tls-cert", cert, "--tls-key", key)
    query = ["query", "processes", "--token-file", str(daemon.token_path), "--url"]
    assert "processes" in json.loads(pilotlight(*query, daemon.url, "--ca-file", cert, check=True).stdout)
    assert "--ca-file" in pilotlight(*query, daemon.url).stderr
    assert pilotlight(*query, daemon.url.replace("https:", "http:")).returncode == 1

    serve = ["serve", "--db", str(daemon.db), "--listen"]
    refusals = {
        "PEM": ["127.0.0.1:0", "--tls-cert", str(cert), "--tls-key", str(cert)],
        "both": ["127.0.0.1:0", "--tls-cert", str(cert)],
        "loopback": ["0.0.0.0:0", "--no-auth"],
        "ADDR:PORT": ["7420"],
        "in use": [urllib.parse.urlsplit(daemon.url).netloc],
    }
    for word, arguments in refusals.items():
        result = pilotlight(*serve, *arguments)
        assert result.returncode > 0 and word in result.stderr, result


def test_oversized_requests_and_costly_patterns_are_refused(sandbox: Sandbox, daemon: Daemon) -> None:
    token = f"Authorization: Bearer {daemon.token}"
    assert get(daemon, "/api/v1/profile?comm=" + "x" * 70_000, token).status == 414
    assert get(daemon, "/api/v1/profile", token, "Padding: " + "x" * 70_000).status == 431
    post = f"POST /api/v1/pause HTTP/1.1\r\nHost: localhost\r\n{token}\r\nContent-Length: 9999999999\r\n\r\n"
    assert send(daemon, post).status == 413

    sandbox.run(workload("spinner_a"), 100)
    daemon.wait_for_weight(1, "spin_in_a")
    for route in ("profile", "timeline", "functions"):
        answer = daemon.request(f"/api/v1/{route}", match="(.*.*.*.*.*.*.*.*)*(?!)")
        assert answer.status == 400 and b"work" in answer.body, answer


def test_a_request_of_any_size_is_answered(daemon: Daemon) -> None:
    token = f"Authorization: Bearer {daemon.token}"
    assert get(daemon, "/api/v1/processes?" + "comm=a+b%21&" * 1000, token).status == 200
    for count in 1001, 9000:
        answer = get(daemon, "/api/v1/processes?" + "comm=a&" * count, token)
        assert answer.status == 400 and b"1000 values at most" in answer.body
    refused = pilotlight("query", "--url", daemon.url, "--token-file", daemon.token_path, "--comm", "x" * 100_000)
    assert refused.returncode == 2 and "too long for a URL" in refused.stderr

    # Around where a request fills its connection's memory, alone or with a copy of its longest part.
    for size in *range(31_000, 38_000, 113), *range(64_000, 75_000, 113):
        assert get(daemon, "/healthz?" + "a&" * (size // 2)).status in (200, 414, 431)
        assert get(daemon, "/healthz", "Padding: " + "x" * size).status in (200, 431)
        assert get(daemon, "/healthz", "Cookie: a=" + "x" * size).status in (200, 431)
        assert get(daemon, f"/login?token={daemon.token}&next=/?" + "x" * size).status in (303, 414, 431)


def test_a_client_past_the_limit_on_connections_is_told_so(daemon: Daemon) -> None:
    with ExitStack() as idle:
        for _ in range(512):
            idle.enter_context(connect(daemon))
        answer = daemon.request("/api/v1/status")
        assert answer.status == 503 and b"connections" in answer.body and answer.headers["Retry-After"]
    wait_for(lambda: daemon.request("/api/v1/status").status == 200, "room for a connection")


def test_slow_and_greedy_clients_cost_no_sample_and_are_hung_up_on(sandbox: Sandbox, daemon: Daemon) -> None:
    slow = [sandbox.enter_context(connect(daemon)) for _ in range(200)]
    for connection in slow:
        connection.sendall(b"GET /api/v1/profile HTTP/1.1\r\nSlow: ")
    spinner = sandbox.spawn(workload("spinner_a"), 1500)

    def ask_greedily(_: int) -> set[int]:
        statuses = {daemon.request("/api/v1/profile", format="speedscope").status}
        while spinner.poll() is None:
            statuses.add(daemon.request("/api/v1/profile", format="speedscope").status)
            time.sleep(0.2)
        return statuses

    with ThreadPoolExecutor(200) as pool:
        assert {200} <= set().union(*pool.map(ask_greedily, range(200))) <= {200, 503}
    assert not any(daemon.json("status")["collector"]["losses"].values())
    assert daemon.folded().weight("spin_in_a") == pytest.approx(1.5 * 997, rel=0.1)

    def drip_until_hung_up() -> bool:
        poller = select.poll()
        for connection in slow:
            poller.register(connection, select.POLLIN)
            with suppress(ConnectionError):
                connection.send(b"x")
        return len(poller.poll(0)) == len(slow)

    wait_for(drip_until_hung_up, "the server to hang up on clients that never finish")
