"""OpenTelemetry's two contexts and Polar Signals' custom labels, from writers in each TLS model."""

import re
import subprocess
import time

import pytest

from harness.daemon import Daemon
from harness.paths import GUEST
from harness.sandbox import Sandbox
from harness.services import MODELS, labelled_server, name_of
from harness.waiting import wait_for

SERVICE = {"service.name": "checkout"}
CART = {"trace_id": "a1" * 16, "span_id": "a2" * 8, "http.route": "/cart", "http.method": "GET", **SERVICE}
EXPECTED = {
    "in_cart": CART,
    "in_search": {"http.route": "/search", **SERVICE},
    "in_invalid": SERVICE,
    "in_custom": {"customer": "acme", **SERVICE},
    "in_none": SERVICE,
}


def in_every_server(daemon: Daemon, models: list[str], pattern: str, **query: object) -> None:
    def has_all() -> bool:
        profile = daemon.folded(**query)
        return all(profile.weight(f"^{name_of(model)};.*{pattern}") for model in models)

    wait_for(has_all, f"{pattern} with {query} in {models}")


@pytest.mark.parametrize(
    "models",
    [
        pytest.param(["local-exec", "initial-exec", "global-dynamic-loaded", "descriptor-loaded"], id="usual"),
        pytest.param(list(MODELS), id="all", marks=pytest.mark.full),
        pytest.param(["descriptor"], id="one", marks=[pytest.mark.guest, pytest.mark.full]),
    ],
)
def test_samples_and_waits_have_the_labels_of_their_request(sandbox: Sandbox, models: list[str]) -> None:
    servers = [sandbox.spawn_ready(*labelled_server(sandbox, model), stdin=subprocess.PIPE) for model in models]
    daemon = Daemon(sandbox, "--hz", 199 if GUEST else 997)
    in_every_server(daemon, models, "in_custom", label="customer=acme")
    in_every_server(daemon, models, "in_cart", label="http.route=/cart")
    began = f"{time.time() + 0.002:.3f}"
    wait_for(lambda: time.time() > float(began) + 0.002)
    for function in EXPECTED:
        in_every_server(daemon, models, function, from_=began)
    keys = {key for labels in EXPECTED.values() for key in labels}
    assert {row["key"] for row in daemon.json("labels", from_=began)["labels"]} | {"trace_id", "span_id"} == keys
    for key in keys:
        profile = daemon.folded(group=f"label:{key}", from_=began)
        for function, labels in EXPECTED.items():
            value = re.escape(labels.get(key, f"[no {key}]"))
            assert profile.share(f"^[^;]+;{value};", of=function) == 1, (key, profile.only(function))
    request = daemon.wait_for_weight(1e5, kind="wall", label=f"trace_id={CART['trace_id']}", from_=began)
    assert request.share("in_cart.*sleep") > 0.2 and request.share(r"in_(search|invalid|custom|none)") == 0

    for server in servers:
        assert server.stdin
        print(file=server.stdin, flush=True)
    in_every_server(daemon, models, "in_search", label="tenant=new")
    in_every_server(daemon, models, "in_stuck", kind="offcpu", label=["trace_id=" + "b1" * 16, "http.route=/stuck"])
