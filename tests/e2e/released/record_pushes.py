"""Makes clickhouse-1.tar.xz: a released build's tables, the requests that two of its daemons sent, and their profiles.

As root, with that build's commit and its program:

    PYTHONPATH=tests python3 tests/e2e/released/record_pushes.py COMMIT OLD/pilotlight
"""

import subprocess
import sys
import tarfile
from pathlib import Path

from harness.daemon import Daemon
from harness.fleet import Recorder, finish_pushes
from harness.paths import ROOT, workload
from harness.sandbox import Sandbox


def record(sandbox: Sandbox, host: str, program: str, folder: Path) -> None:
    cgroup = sandbox.child_cgroup(f"{host}/web.service")
    with Recorder() as recorder:
        flags = ("--clickhouse", recorder.url, "--push-interval", "1s", "--push-host", host, "--push-label", "zone=a")
        daemon = Daemon(sandbox, *flags, scope=["--cgroup", cgroup], db=sandbox.directory / host / "db", program=Path(sys.argv[2]))
        sandbox.run("sh", "-c", f"{workload(program)} 1500; sleep 1", cgroup=cgroup)
        finish_pushes(daemon)
    for number, body in enumerate(recorder.bodies):
        (folder / f"{host}.{number:03}.gz").write_bytes(body)
    (folder / f"{host}.folded").write_text(daemon.text("profile", from_="-1h"))


def main() -> None:
    with Sandbox() as sandbox:
        folder = sandbox.directory / "pushes"
        folder.mkdir()
        for name in "node.sql", "cluster.sql":
            (folder / name).write_bytes(subprocess.check_output(["git", "show", f"{sys.argv[1]}:schema/clickhouse/{name}"], cwd=ROOT))
        record(sandbox, "before", "spinner_a", folder)
        record(sandbox, "after", "spinner_b", folder)
        with tarfile.open(Path(__file__).with_name("clickhouse-1.tar.xz"), "w:xz") as archive:
            archive.add(folder, ".")


if __name__ == "__main__":
    main()
