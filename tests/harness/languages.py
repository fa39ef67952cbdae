"""What the tests of PHP, Ruby, Perl, Erlang and .NET ask of each of them.

Each has a workload that calls `descend` 200 deep, and there `split`. That spends 60%, 30% and 10% of its time in three
callers of `spin`."""

import http.client
import re
import shutil
import socket
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Sequence

import pytest

from harness.daemon import Daemon
from harness.folded import Folded
from harness.paths import GUEST
from harness.sandbox import Sandbox, Word
from harness.waiting import wait_for

RATE = ("--hz", 99 if GUEST else 997)
FLAWED = r"\[(incomplete|truncated|unknown|anonymous|php|ruby|perl|erlang|dotnet)\]"
DEPTH = 200


def installed(program: str) -> Word:
    """A program from a Debian package that only the `full` tests need."""
    path = shutil.which(program)
    if not path:
        pytest.skip(f"{program} is not installed")
    return path


def chain(*names: str) -> str:
    """A runtime's functions that follow each other with nothing shown in between."""
    return ";" + ";".join(rf"{re.escape(name)}(?: \([^;]*\))?_\[j\]" for name in names)


@dataclass
class Split:
    """The names of the workload's functions."""

    descend: str
    split: str
    parts: Sequence[str]
    spin: str


def assert_split(daemon: Daemon, names: Split, **query: Any) -> Folded:
    """Guests take too few samples for shares, so they check only that each part has some."""
    profile = daemon.settled(300 if GUEST else 4000, chain(names.split), **query)
    assert profile.share(FLAWED) <= 0.01, profile.only(FLAWED)
    for name, share in zip(names.parts, (0.6, 0.3, 0.1)):
        found = profile.share(chain(names.descend, names.split, name, names.spin), of=chain(names.spin))
        assert found > 0 if GUEST else found == pytest.approx(share, abs=0.03), profile
    inner = profile.only(chain(names.spin))
    assert inner.total > (0.5 if GUEST else 0.9) * profile.total, profile
    assert {len(re.findall(chain(names.descend), stack)) for stack in inner.stacks} == {DEPTH}
    return profile


def assert_disabled(sandbox: Sandbox, runtime: str) -> None:
    profile = Daemon(sandbox, *RATE, "--disable", runtime).wait_for_weight(2000)
    assert profile.weight(rf"(?i:descend)(?!ant)|\[{runtime}\]") == 0, profile


def assert_releases_match(sandbox: Sandbox, start: Callable[[Path], int]) -> None:
    """`start` runs the workload from a new folder, and returns its PID."""
    old, new = (start(sandbox.directory / "releases" / name) for name in ("20250101120000", "20250102093000"))
    daemon = Daemon(sandbox, *RATE)
    for pid in old, new:
        daemon.wait_for_weight(1000, "(?i:spin)", pid=pid)
    answer = daemon.json("diff", pid=new, base_pid=old, from_=f"{daemon.started:.3f}")
    assert answer["total"] and answer["base"]["total"], answer
    # A function that is taken for two would be listed as gone, and as new.
    assert all(abs(row["share"] - row["base_share"]) < 0.3 for row in answer["changes"]), answer["changes"]


def ask_in_turn(sandbox: Sandbox, targets: Sequence[str]) -> None:
    """Waits for a server on the sandbox's http.sock, and asks it for the targets until the test ends."""
    done = threading.Event()

    def get(target: str) -> bool:
        connection = http.client.HTTPConnection("shop")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            if connection.sock.connect_ex(str(sandbox.directory / "http.sock")):
                return False
            connection.request("GET", target)
            return connection.getresponse().status == 200

    def ask() -> None:
        while not done.is_set():
            for target in targets:
                get(target)

    wait_for(lambda: get(targets[0]), "the server")
    client = threading.Thread(target=ask)
    client.start()
    sandbox.callback(client.join)
    sandbox.callback(done.set)


def line_of(source: str, mark: str) -> int:
    return next(number for number, text in enumerate(source.split("\n"), 1) if mark in text)


def unsupported_finding(daemon: Daemon) -> str:
    def texts() -> str:
        findings = daemon.json("findings", from_=f"{daemon.started - 1:.3f}")["findings"]
        return " ".join(finding["text"] for finding in findings if finding["type"] == "unsupported")

    return wait_for(texts, "the finding")


def self_shares(profile: Folded, pattern: str) -> dict[str, float]:
    """By the last match of `pattern` in each stack, whose group is a function's name."""
    weights: dict[str, float] = {}
    for stack, weight in profile.stacks.items():
        for name in re.findall(pattern, stack)[-1:]:
            weights[name] = weights.get(name, 0) + weight
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def total_shares(profile: Folded, pattern: str) -> dict[str, float]:
    """The same by every match."""
    shares: dict[str, float] = {}
    for stack, weight in profile.stacks.items():
        for name in set(re.findall(pattern, stack)):
            shares[name] = shares.get(name, 0) + weight / profile.total
    return shares


def assert_top_ten_agree(ours: dict[str, float], theirs: dict[str, float]) -> None:
    assert min(len(ours), len(theirs)) >= 10
    names = {name for shares in (ours, theirs) for name in sorted(shares, key=lambda name: -shares[name])[:10]}
    pairs = {name: (round(ours.get(name, 0), 3), round(theirs.get(name, 0), 3)) for name in names}
    print(*sorted(pairs.items(), key=lambda item: item[1], reverse=True), sep="\n")
    assert max(abs(first - second) for first, second in pairs.values()) <= 0.03
