"""Tests wait for conditions, never for a time, so that a loaded machine only slows them."""

import time
from typing import Callable, Optional, TypeVar

from harness.paths import GUEST

T = TypeVar("T")
PATIENCE_SECONDS = 300.0 if GUEST else 90.0


def wait_for(probe: Callable[[], Optional[T]], what: str = "", seconds: float = PATIENCE_SECONDS) -> T:
    """Returns the first true value of `probe`."""
    deadline = time.monotonic() + seconds
    pause = 0.02
    while not (value := probe()):
        assert time.monotonic() < deadline, f"waited {seconds:g} s for {what or probe}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.5)
    return value
