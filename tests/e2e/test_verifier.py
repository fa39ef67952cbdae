"""How near the BPF programs are to the verifier's limits. Linux 6.1 counts the stack most strictly."""

import subprocess

import pytest

from harness.paths import BUILD

# The kernel's limits are 8 calls, 512 bytes and a million instructions.
MAX_CALLS = 7
MAX_STACK_BYTES = 480
MAX_INSTRUCTIONS = 250_000


def measure(*disabled: str) -> dict[str, list[int]]:
    lines = subprocess.check_output([BUILD / "verifier" / "limits", *disabled], text=True).splitlines()
    print(*lines, sep="\n")
    return {name: [int(figure) for figure in figures] for name, *figures in map(str.split, lines)}


@pytest.mark.guest
def test_every_program_leaves_room_under_the_limits() -> None:
    programs = measure()
    assert programs["on_cpu_clock"][0] >= 4, "the walker's calls are followed"
    for name, (calls, stack_bytes, instructions) in programs.items():
        assert calls <= MAX_CALLS and stack_bytes <= MAX_STACK_BYTES and instructions <= MAX_INSTRUCTIONS, name


def test_a_runtime_that_is_disabled_is_not_verified() -> None:
    others = "offcpu,alloc,faults"
    instructions = measure(others)["on_cpu_clock"][-1]
    for runtime in "jvm", "node", "python", "php", "ruby", "perl", "erlang", "dotnet":
        assert measure(f"{others},{runtime}")["on_cpu_clock"][-1] < instructions, runtime
