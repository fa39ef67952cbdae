"""Runs `pilotlight convert`."""

import subprocess
from decimal import Decimal
from typing import Optional

from harness.paths import PILOTLIGHT
from harness.sandbox import Word
from harness.waiting import PATIENCE_SECONDS


def try_convert(*words: Word, data: Optional[bytes] = None) -> "subprocess.CompletedProcess[bytes]":
    command = [str(word) for word in (PILOTLIGHT, "convert", *words)]
    return subprocess.run(command, input=data or b"", capture_output=True, timeout=PATIENCE_SECONDS)


def convert(*words: Word, data: Optional[bytes] = None) -> bytes:
    done = try_convert(*words, data=data)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def folded(*words: Word, data: Optional[bytes] = None) -> bytes:
    return convert("--format", "folded", *words, data=data)


def weights(*words: Word, data: Optional[bytes] = None) -> dict[str, Decimal]:
    """Each stack's exact weight, by way of folded text."""
    lines = folded(*words, data=data).decode().split("\n")
    return {stack: Decimal(weight) for stack, _, weight in (line.rpartition(" ") for line in lines if line)}
