"""Debian's servers that fork workers, each on a Unix socket in a test's own directory."""

import glob
import shutil
import subprocess
from pathlib import Path

from harness.sandbox import Sandbox, Word
from harness.waiting import wait_for


class Postgres:
    """A new cluster, with the tables of pgbench."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.programs = Path(max(glob.glob("/usr/lib/postgresql/*/bin")))
        self.home = sandbox.directory / "postgres"
        self.home.mkdir()
        shutil.chown(self.home, "postgres")
        self._run("initdb", "--no-sync", "-D", self.home / "data")
        settings = ["listen_addresses=", f"unix_socket_directories={self.home}", "cluster_name=15/main"]
        options = [word for setting in settings for word in ("-c", setting)]
        become = ["setpriv", "--reuid", "postgres", "--regid", "postgres", "--clear-groups"]
        self.process = sandbox.spawn(*become, self.programs / "postgres", "-D", self.home / "data", *options, stderr=subprocess.DEVNULL)
        sandbox.callback(self.process.wait)
        sandbox.callback(self.process.terminate)  # a kill would leave its shared memory behind
        wait_for(lambda: self._run("pg_isready", "-h", self.home, check=False) == 0, "PostgreSQL to start")
        self.pgbench("-i", "-q")

    def _run(self, program: str, *arguments: Word, check: bool = True) -> int:
        command = [str(word) for word in (self.programs / program, *arguments)]
        return subprocess.run(command, user="postgres", cwd=self.home, capture_output=True, check=check).returncode

    def pgbench(self, *arguments: Word) -> None:
        """Runs it to its end, outside the sandbox's cgroup."""
        self._run("pgbench", "-h", self.home, *arguments, "postgres")


def nginx(sandbox: Sandbox, workers: int) -> None:
    home = sandbox.directory
    temporary = " ".join(f"{use}_temp_path {home};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (home / "nginx.conf").write_text(
        f"daemon off; worker_processes {workers}; pid {home}/nginx.pid; events {{}}"
        f" http {{ {temporary} access_log off; server {{ listen unix:{home}/nginx.sock; }} }}"
    )
    sandbox.spawn("/usr/sbin/nginx", "-e", "stderr", "-c", home / "nginx.conf")


def gunicorn(sandbox: Sandbox, workers: int, app: str = "def app(environ, start_response): pass") -> Path:
    """Returns its socket."""
    (sandbox.directory / "secret_app.py").write_text(app)
    socket = sandbox.directory / "gunicorn.sock"
    sandbox.spawn("/usr/bin/gunicorn", "-w", workers, "-b", f"unix:{socket}", "secret_app:app", stderr=subprocess.DEVNULL)
    wait_for(socket.exists, "gunicorn to listen")
    return socket


def php_fpm(sandbox: Sandbox, workers: int) -> None:
    home = sandbox.directory
    (home / "fpm.conf").write_text(
        f"[global]\nerror_log = {home}/fpm.log\n[secret_pool]\nuser = nobody\ngroup = nogroup\n"
        f"listen = {home}/fpm.sock\npm = static\npm.max_children = {workers}\n"
    )
    sandbox.spawn(max(glob.glob("/usr/sbin/php-fpm*")), "-n", "-F", "-y", home / "fpm.conf")
