"""The services of test_incidents.py without their faults. Neither idle nor under load do they have a finding of trouble."""

import time
from typing import Callable

import pytest

from harness import shops
from harness.disks import small_disk
from harness.stage import UNIT, Stage

FULL = pytest.mark.full
Load = Callable[[], object]


def over_http(stage: Stage, url: str, pause_ms: int) -> Load:
    return lambda: shops.ask(stage, url, 4, pause_ms)


def postgres(stage: Stage) -> Load:
    """Its files are in memory, since a shared machine's disk may truly be slow."""
    server = shops.Postgres(stage, home=small_disk(stage.sandbox, "400m"), scale=4)
    return lambda: server.load("-c", 4, "-R", 300)


def redis(stage: Stage) -> Load:
    server = shops.Redis(stage)
    server.call("debug", "populate", 100_000)

    def load() -> None:
        for command in ["get", "key:1"], ["incr", "visits"], ["zadd", "scores", "1", "a"], ["scan", "0", "count", "200"]:
            server.repeat(0.001, *command)

    return load


SERVICES: dict[str, Callable[[Stage], Load]] = {
    "postgres": postgres,
    "redis": redis,
    "nginx": lambda stage: over_http(stage, shops.nginx(stage, f"access_log {stage.directory}/log; gzip on; gzip_types *;") + "/small", 2),
    "gunicorn": lambda stage: over_http(stage, shops.gunicorn(stage, "--workers=2", "--threads=2")[0], 15),
    "aiohttp": lambda stage: over_http(stage, shops.aiohttp(stage), 15),
    "jvm": lambda stage: over_http(stage, shops.jvm(stage, "-Xmx128m"), 10),
    "node": lambda stage: over_http(stage, shops.node(stage), 10),
    "go": lambda stage: over_http(stage, shops.go(stage), 5),
}


@pytest.mark.parametrize(
    ("name", "seconds"),
    [*((name, 5) for name in ("redis", "nginx", "go")), *(pytest.param(name, 20, marks=FULL) for name in SERVICES)],
)
def test_a_healthy_service_has_no_trouble(stage: Stage, name: str, seconds: int) -> None:
    start_load = SERVICES[name](stage)
    stage.watch(6 if seconds > 5 else 3)
    idle = [stage.why("--unit", UNIT), stage.why()]
    began = f"{time.time():.3f}"
    start_load()
    stage.watch(seconds)
    loaded = [stage.why("--unit", UNIT), stage.why("--unit", UNIT, "--from", began), stage.why()]
    for answer in idle + loaded:
        assert not stage.troubles(answer), answer["screen"]
        assert answer["trouble"] != answer["summary"].startswith("Nothing stands out")
    assert loaded[1]["working_ns"] > 0.02 * loaded[1]["span_ns"], "the load did not arrive"
