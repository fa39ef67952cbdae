"""A host for one service: a daemon at its default flags, unrelated noise, and `pilotlight why`."""

import json
import os
import re
import shlex
import subprocess
import time
from pathlib import Path
from typing import Any, Optional

from harness.causes import default_daemon
from harness.daemon import Daemon, pilotlight
from harness.sandbox import Sandbox, Word, cgroup_mount
from harness.waiting import wait_for

UNIT = "shop.service"
ONE_CPU: list[Word] = ["taskset", "-c", max(os.sched_getaffinity(0))]
SCREEN_LINES = 50
# A batch job with a tenth of a core, a job of each second, and a daemon that only sleeps.
NOISE: list[list[Word]] = [
    ["perl", "-e", "while (1) { my %seen; $seen{$_ % 997} .= $_ for 1 .. 60000; select undef, undef, undef, 0.1 }"],
    ["sh", "-c", "while sleep 1; do ls -l /usr/bin | cksum; done"],
    ["tail", "-f", "/dev/null"],
]


class Stage:
    """All that it starts comes before the machine's other work, which would otherwise be a second incident."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.directory = sandbox.directory
        self._daemon: Optional[Daemon] = None
        self._elsewhere: set[int] = set()
        v1 = cgroup_mount("cgroup", "cpu")
        self._favoured = sandbox.make_cgroup(v1 / f"{self.directory.name}-favoured") if v1 else None
        self._favour(self._favoured or sandbox.cgroup)

    @staticmethod
    def _favour(cgroup: Path) -> None:
        for name, weight in ("cpu.shares", 102400), ("cpu.weight", 10000):
            if (cgroup / name).exists():
                (cgroup / name).write_text(str(weight))

    def _enter(self) -> None:
        if self._favoured:
            (self._favoured / "cgroup.procs").write_text("0")

    def start(self, *command: Word, unit: str = UNIT, quota: int = 0, **options: Any) -> "subprocess.Popen[str]":
        """Starts a process of a unit. `quota` is a percentage of one CPU."""
        also_in = self._favoured
        if quota:
            self._favour(also_in := self.sandbox.limited_cgroup(quota, unit))
        cgroup = self.sandbox.cgroup / unit
        cgroup = cgroup if cgroup.exists() else self.sandbox.child_cgroup(unit)
        return self.sandbox.spawn(*command, cgroup=cgroup, also_in=also_in, **{"stdout": subprocess.DEVNULL, **options})

    def start_elsewhere(self, *command: Word, **options: Any) -> "subprocess.Popen[str]":
        """Starts a client or a peer that the daemon does not see, as if it were on another host."""
        process = self.sandbox.spawn_outside(*command, preexec_fn=self._enter, **{"stdout": subprocess.DEVNULL, **options})
        self._elsewhere.add(process.pid)
        return process

    @property
    def daemon(self) -> Daemon:
        """The first use starts it, with the noise."""
        if not self._daemon:
            for index, command in enumerate(NOISE):
                self.start(*command, unit=f"noise{index}.service")
            self._daemon = default_daemon(self.sandbox, preexec_fn=self._enter)
        return self._daemon

    def watch(self, seconds: float) -> None:
        """Lets the daemon collect for so long. No finding is asked for meanwhile, so a test cannot wait for a lucky answer."""
        daemon = self.daemon
        time.sleep(seconds)
        wait_for(lambda: daemon.json("functions", limit=1)["quality"].get("pending", 0) < 0.01, "stacks to get their names")

    def ask(self, *arguments: Word) -> str:
        result = pilotlight("why", *arguments, "--url", self.daemon.url, "--token-file", self.daemon.token_path)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def why(self, *arguments: Word) -> Any:
        """The answer as JSON, with the same range as `screen`, its text."""
        answer = json.loads(self.ask(*arguments, "--format", "json"))
        answer["screen"] = self.ask(*arguments, "--from", answer["from"], "--to", answer["to"])
        print(answer["screen"])
        assert len(answer["screen"].splitlines()) <= SCREEN_LINES
        assert abs(sum(part["time_ns"] for part in answer["time"]) - answer["working_ns"]) < 1000
        return answer

    def is_the_machines(self, finding: Any, answer: Any) -> bool:
        """Whether it tells of a wait for a CPU that the machine's other work caused, which no weight wholly prevents."""
        if finding["type"] not in ("saturated", "neighbour"):
            return bool(finding["type"] == "stolen")
        queue = self.daemon.json("contenders", comm=finding["program"], from_=answer["from"], to=answer["to"])
        strangers = [row for row in queue["processes"] if not row["profiled"] and row["pid"] not in self._elsewhere]
        share = sum(row["delay_ns"] for row in strangers) / queue["runnable_ns"]
        print(f"The machine's other work caused {share:.0%} of this: {finding['text']}")
        return bool(share > 1 / 3)

    def troubles(self, answer: Any) -> list[Any]:
        return [found for found in answer["findings"] if found["severity"] != "remark" and not self.is_the_machines(found, answer)]

    def expect(self, types: str, *words: str, seconds: float = 8, since: float = 0, on_host: bool = True) -> Any:
        """The first finding, for the service and for the host, is trouble of one of `types`, and has each pattern. It is the only one."""
        self.watch(seconds)
        start: list[Word] = ["--from", f"{since:.3f}"] if since else []
        answers = [self.why("--unit", UNIT, *start), *([self.why(*start)] if on_host else [])]
        for answer in answers:
            assert answer["trouble"], answer["screen"]
            first = answer["findings"][0]
            assert first["type"] in types.split() and first["text"].startswith(answer["summary"]), answer["screen"]
            assert all(re.search(word, first["text"]) for word in words), answer["screen"]
        assert len(self.troubles(answers[0])) <= 1, answers[0]["screen"]
        command = shlex.split(re.findall(r"^ +\$ pilotlight (.*)", answers[0]["screen"], re.M)[0])
        more = pilotlight(*command)
        assert more.returncode == 0 and not re.search("^No (sample|process|thread|selected)", more.stdout, re.M), more
        return answers[0]["findings"][0]
