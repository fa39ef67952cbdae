"""Leaks beside a function that maps, touches and unmaps far more. Its input and output are those of leak.c."""

import mmap
import sys

BLOCK_BYTES = 60000
kept: list[bytes] = []
scratch: list[mmap.mmap] = []


def render_page() -> None:
    """The last mapping stays, so that its pages are there at any check."""
    scratch.clear()
    scratch.append(mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE))
    for offset in range(0, 1 << 20, 4096):
        scratch[0][offset] = 1


def remember_session() -> None:
    kept.append(b"x" * BLOCK_BYTES)


print("ready", flush=True)
for line in sys.stdin:
    for turn in range(int(line)):
        if turn % 10 == 0:
            render_page()
        remember_session()
    print(len(kept) * BLOCK_BYTES, flush=True)
