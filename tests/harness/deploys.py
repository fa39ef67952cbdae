"""Two releases of one service, in five languages. The second doubles `priceCart`, and moves every line."""

import os
import subprocess
from pathlib import Path

from harness.java import jdk
from harness.paths import BUILD, workload_source
from harness.sandbox import Word

SOURCES = {"c": "shop.c", "go": "shop.go", "java": "Shop.java", "node": "shop.js", "python": "shop.py"}
GO_ENVIRONMENT = {**os.environ, "GOCACHE": str(BUILD / "go-cache"), "CGO_ENABLED": "0"}


def release(directory: Path, language: str, number: int) -> list[Word]:
    """Builds release 1 or 2 in a folder of its own. The command takes the number of requests."""
    folder = directory / "releases" / str(number)
    folder.mkdir(parents=True, exist_ok=True)
    text = workload_source(f"deploy/{SOURCES[language]}").read_text()
    if number == 2:
        text = ("# A new line.\n" if language == "python" else "// A new line.\n") * 5 + text
        text = text.replace("PRICE_PASSES = 1", "PRICE_PASSES = 2")
        text = text.replace("// NEW LAMBDA", "Runnable unused = () -> {};")
    source = folder / SOURCES[language]
    source.write_text(text.replace("// NEW LAMBDA", ""))

    def build(*command: Word) -> None:
        subprocess.run([*map(str, command), source.name], cwd=folder, check=True, env=GO_ENVIRONMENT)

    if language == "c":
        build("cc", "-O2", "-g", *(["-fno-inline"] if number == 2 else []), "-o", "shop")
    elif language == "go":
        build("go", "build", "-o", "shop")
    elif language == "java":
        build(jdk(17) / "bin" / "javac", "-J-XX:TieredStopAtLevel=1")
        return [jdk(17) / "bin" / "java", "-XX:-UsePerfData", "-cp", folder, "Shop"]
    else:
        return ["node" if language == "node" else "/usr/bin/python3", source]
    return [folder / "shop"]
