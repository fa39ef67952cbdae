"""A running `pilotlight daemon` or `pilotlight serve`, and its HTTP API."""

import json
import re
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any, Optional, Sequence

from harness.family import READER, helpers_of
from harness.folded import Folded
from harness.paths import GUEST, PILOTLIGHT
from harness.sandbox import Sandbox, Word
from harness.waiting import PATIENCE_SECONDS, wait_for


@dataclass
class Answer:
    status: int
    headers: Message
    body: bytes


def pilotlight(*arguments: Word, **options: Any) -> "subprocess.CompletedProcess[str]":
    """Runs a command that ends by itself. `options` are subprocess.run's."""
    command = [str(word) for word in (PILOTLIGHT, *arguments)]
    return subprocess.run(command, text=True, capture_output=True, timeout=PATIENCE_SECONDS, **options)


class Daemon:
    """Starts the daemon on a free port and waits until it samples. The sandbox stops it.

    It profiles the sandbox's cgroup unless `scope` gives other flags; an empty scope, the whole
    host, is for guests. `prefix` is a command to start it under, such as unshare.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        *flags: Word,
        scope: Optional[Sequence[Word]] = None,
        db: Optional[Path] = None,
        prefix: Sequence[Word] = (),
        command: str = "daemon",
        program: Path = PILOTLIGHT,
        **options: Any,
    ) -> None:
        assert scope is None or scope or GUEST, "whole-host runs belong in a guest"
        self.started = time.time()
        self.db = db or sandbox.directory / "store" / "profiles.db"
        self.log_path = Path(tempfile.mktemp(".log", command, sandbox.directory))
        self.token_path = self.db.parent / "token"
        if command == "daemon":
            scope = ["--cgroup", sandbox.cgroup] if scope is None else scope
            # The budget would lower the rate on a small, busy machine; later flags win.
            flags = ("--config", "/dev/null", "--bucket", "1s", "--cpu-budget", "100", *scope, *flags)
            if program == PILOTLIGHT:  # No test reads the state of this machine's containers.
                flags = ("--host-root", sandbox.directory / "host", *flags)
        else:
            self.token_path = self.log_path.with_suffix(".token")
            flags = ("--token-file", self.token_path, *flags)
        source: list[Word] = [] if command == "serve" and "--clickhouse" in flags else ["--db", self.db]
        with self.log_path.open("w") as log:
            self.process = sandbox.spawn_outside(
                *prefix, program, command, *source, "--listen", "127.0.0.1:0", *flags, stderr=log, **options
            )
        sandbox.callback(self._stop_and_show_log)
        self.url = wait_for(self._announced_url, "the daemon to listen")
        self.token = self.token_path.read_text().strip() if self.token_path.exists() else ""
        if self.url.startswith("http:"):
            wait_for(lambda: self.request("/healthz").status == 200, "/healthz")

    def _announced_url(self) -> str:
        assert self.process.poll() is None, f"the daemon exited:\n{self.log()}"
        found = re.search(r"(https?://127\.0\.0\.1:\d+\S*?)/?[\s;,]", self.log())
        return found[1] if found else ""

    def _stop_and_show_log(self) -> None:
        self.stop()
        print(self.log(), file=sys.stderr, end="")

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def readers(self) -> list[int]:
        return helpers_of(self.process.pid, READER)

    def stop(self) -> int:
        """Sends SIGTERM, and returns the exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)

    def request(self, path: str, method: str = "GET", headers: Optional[dict[str, str]] = None, **query: Any) -> Answer:
        """Any answer, errors too. `headers` replace the token; write `from_` for `from`."""
        text = urllib.parse.urlencode({name.rstrip("_"): value for name, value in query.items()}, doseq=True)
        headers = {"Authorization": f"Bearer {self.token}"} if headers is None else headers
        request = urllib.request.Request(self.url + path + (text and "?" + text), None, headers, method=method)
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, None, PATIENCE_SECONDS)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return Answer(response.getcode(), response.headers, response.read())

    def text(self, route: str, method: str = "GET", **query: Any) -> str:
        """The body of a successful answer from /api/v1/ROUTE."""
        answer = self.request(f"/api/v1/{route}", method, **query)
        assert answer.status in (200, 202), f"{route}: {answer.status} {answer.body!r}"
        return answer.body.decode()

    def json(self, route: str, method: str = "GET", **query: Any) -> Any:
        return json.loads(self.text(route, method, **query))

    def folded(self, **query: Any) -> Folded:
        """The profile since the daemon started, unless `from_` says otherwise."""
        return Folded(self.text("profile", **{"from_": f"{self.started - 1:.3f}", **query}))

    def wait_for_weight(self, weight: float, pattern: str = "", **query: Any) -> Folded:
        """The first profile in which the stacks that match `pattern` weigh that much."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (profile := self.folded(**query)).weight(pattern) < weight:
            assert time.monotonic() < deadline, f"{pattern!r} never weighed {weight:g} in {profile}"
            time.sleep(0.3)
        return profile

    def wait_for_tasks(self, samples: int, **query: Any) -> None:
        """Until so many parked tasks have been sampled."""
        wait_for(lambda: self.folded(kind="tasks", weight="count", **query).total >= samples, f"{samples} samples of tasks")

    def settled(self, weight: float, pattern: str, **query: Any) -> Folded:
        """A profile of that weight, which begins once whole stacks that match `pattern` have been seen."""
        self.wait_for_weight(5, rf"^(?!.*\[incomplete\]).*(?:{pattern})")
        return self.wait_for_weight(weight, from_=f"{time.time():.3f}", **query)
