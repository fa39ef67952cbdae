"""How long a frame takes while zooming and searching a flame graph of 200,000 nodes, in Chromium."""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.paths import PILOTLIGHT, ROOT

NODES = 200_000


def grown(functions: int, reach: int) -> str:
    """Folded stacks. Each node is called by one of the `reach` before it, or else by any."""
    draw = random.Random(1)
    paths = ["main"]
    known = set(paths)
    while len(paths) < NODES:
        caller = paths[-draw.randint(1, min(len(paths), reach if draw.random() < 0.8 else NODES))]
        path = f"{caller};shop.Service{draw.randrange(functions)}.handle"
        if path not in known:
            known.add(path)
            paths.append(path)
    return "".join(f"{path} {int(draw.paretovariate(1.5))}\n" for path in paths)


def flat() -> str:
    """Every node is a function of its own, and one has all the others as its callees."""
    return "".join(f"main;shop.Service{number}.handle 1\n" for number in range(NODES - 1))


def main() -> int:
    subprocess.run(["make", "-s", "node_modules/.development"], cwd=ROOT, check=True)
    shapes = {"20,000 functions": grown(20_000, 3), "200,000 functions, flat": flat()}
    with tempfile.TemporaryDirectory() as directory:
        pages = [Path(directory, f"{name}.html") for name in shapes]
        for page, stacks in zip(pages, shapes.values()):
            subprocess.run([PILOTLIGHT, "convert", "-o", page], input=stacks, text=True, check=True)
        return subprocess.run(["node", ROOT / "tests/browser/frames.js", *pages]).returncode


if __name__ == "__main__":
    sys.exit(main())
