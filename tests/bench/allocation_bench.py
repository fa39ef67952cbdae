"""What allocation probes cost a JVM that allocates flat out, against the same flags with no daemon."""

import time
from typing import Optional

from harness.allocation import JVM_FLAG, do_rounds, wait_until_armed
from harness.daemon import Daemon
from harness.java import start_java
from harness.sandbox import Sandbox
from harness.tables import print_table

ROUND_OBJECTS = 193
TURNS = 10
# Seconds of each turn, and rounds between looks at the clock.
SETTINGS: dict[str, tuple[Optional[int], float, int]] = {
    "no daemon": (None, 1.5, 8000),
    "default budget (2%)": (2, 1.5, 8000),
    "always attached": (100, 0.2, 160),
}


class Subject:
    """One JVM. They take turns, so that a drift in the machine's speed falls on all alike."""

    def __init__(self, sandbox: Sandbox, budget: Optional[int]) -> None:
        self.process = start_java(sandbox, 17, JVM_FLAG, "-Xms256m", "-Xmx256m", "-XX:+UseSerialGC", "Allocating")
        do_rounds(self.process, 160_000)
        self.daemon = Daemon(sandbox, "--alloc-budget", budget) if budget else None
        if self.daemon:
            wait_until_armed(self.daemon, self.process.pid)
        self.first_bytes, self.first_ns = self.bytes, self.cpu_ns = do_rounds(self.process, 0)
        self.rounds = 0

    def take_turn(self, seconds: float, rounds: int) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.bytes, self.cpu_ns = do_rounds(self.process, rounds)
            self.rounds += rounds

    def rate(self) -> float:
        return self.rounds * ROUND_OBJECTS / (self.cpu_ns - self.first_ns) * 1e3

    def reported_share(self) -> str:
        if not self.daemon:
            return ""
        return f"{self.daemon.folded(kind='alloc', thread='^main$').total / (self.bytes - self.first_bytes):.1%}"


def main() -> None:
    with Sandbox() as owner:
        subjects = {name: Subject(owner.enter_context(Sandbox()), budget) for name, (budget, _, _) in SETTINGS.items()}
        for _ in range(TURNS):
            for name, (_, seconds, rounds) in SETTINGS.items():
                subjects[name].take_turn(seconds, rounds)
        time.sleep(1)
        alone = subjects["no daemon"].rate()
        print_table(
            "Allocation probes on a JVM that allocates flat out",
            ["probes", "million objects a CPU second", "loss", "bytes reported, of true"],
            [
                [name, f"{subject.rate():.1f}", f"{1 - subject.rate() / alone:.1%}", subject.reported_share()]
                for name, subject in subjects.items()
            ],
        )


if __name__ == "__main__":
    main()
