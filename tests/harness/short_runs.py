"""Profiles a program that ends soon, while others compete for the CPUs."""

from harness.crew import collector_status
from harness.daemon import Daemon
from harness.folded import Folded
from harness.paths import PILOTLIGHT
from harness.sandbox import Sandbox, Word
from harness.waiting import wait_for


def profile_on_a_busy_host(sandbox: Sandbox, under: str, *command: Word) -> Folded:
    """`under` is "run" or "daemon". Neither has read the program's files before."""
    for _ in range(2):
        sandbox.spawn_outside("sh", "-c", "while :; do :; done")
    if under == "run":
        return Folded(sandbox.run(PILOTLIGHT, "run", "--stacks-only=-", "--", *command))
    daemon = Daemon(sandbox, "--hz", 997)
    sandbox.run(*command)
    daemon.wait_for_weight(100)
    wait_for(lambda: not collector_status(daemon)["stacks"]["waiting"], "the last stacks to get their names")
    return daemon.folded()
