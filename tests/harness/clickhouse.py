"""Real ClickHouse servers on loopback, with the tables of schema/clickhouse/."""

import re
import shutil
import socket
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from contextlib import ExitStack
from pathlib import Path

from harness.disks import small_disk
from harness.paths import ROOT
from harness.runtimes import npm_prefix
from harness.sandbox import Sandbox, Word
from harness.waiting import PATIENCE_SECONDS, wait_for

SCHEMA = ROOT / "schema" / "clickhouse"
CONFIG = """<yandex>
<logger><level>warning</level><log>{home}/log</log></logger>
<listen_host>127.0.0.1</listen_host><http_port>{http}</http_port><tcp_port>{tcp}</tcp_port>
<path>{home}/</path><mark_cache_size>5368709120</mark_cache_size>
<remote_servers><pilotlight>{shards}</pilotlight></remote_servers>
<profiles><default><background_pool_size>2</background_pool_size></default></profiles><quotas><default/></quotas>
<users><default>
<password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>
</default></users>
</yandex>"""


class ClickHouse:
    def __init__(self, sandbox: Sandbox, ports: tuple[int, int], shard_ports: list[int]) -> None:
        self.sandbox = sandbox
        self.port = ports[0]
        self.url = f"http://127.0.0.1:{self.port}/"
        # Each insert makes dozens of files, and removing them from a disk can take longer than the test.
        self.home = small_disk(sandbox, "4G", f"clickhouse-{ports[0]}")
        shards = "".join(f"<shard><replica><host>127.0.0.1</host><port>{port}</port></replica></shard>" for port in shard_ports)
        (self.home / "config.xml").write_text(CONFIG.format(home=self.home, http=ports[0], tcp=ports[1], shards=shards))
        self.start()

    def command(self) -> list[Word]:
        return [shutil.which("clickhouse-server") or "/usr/sbin/clickhouse-server", f"--config-file={self.home}/config.xml"]

    def start(self) -> None:
        self.process = self.sandbox.spawn_outside(*self.command(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(self._answers, "ClickHouse")

    def _answers(self) -> bool:
        assert self.process.poll() is None, (self.home / "log").read_text()
        try:
            return self.sql("SELECT 1") == "1"
        except OSError:
            return False

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def sql(self, statement: str, database: str = "default") -> str:
        return self.send(statement.encode(), database=database)

    def insert(self, rest: str) -> None:
        """Returns once the shards have the rows."""
        self.send(f"INSERT INTO {rest}".encode(), insert_distributed_sync="1")

    def send(self, body: bytes, **parameters: str) -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"{self.url}?{urllib.parse.urlencode(parameters)}", body, PATIENCE_SECONDS) as response:
                return str(response.read().decode().strip())
        except urllib.error.HTTPError as refusal:
            raise AssertionError(refusal.read().decode()) from None

    def run_file(self, path: Path, database: str = "default") -> None:
        for statement in re.sub("--.*", "", path.read_text()).split(";")[:-1]:
            self.sql(statement, database)


class CurrentClickHouse(ClickHouse):
    """The engine of ClickHouse 26.7, which its makers publish for Node.js. It has no port for other shards."""

    def command(self) -> list[Word]:
        return ["node", Path(__file__).with_name("chdb_server.js"), npm_prefix("chdb@3.4.0"), self.home, self.port]


def start_clickhouse(sandbox: Sandbox, shards: int, kind: type[ClickHouse] = ClickHouse, schema: Path = SCHEMA) -> list[ClickHouse]:
    """One server, or a cluster. Each has the tables in its default database."""
    with ExitStack() as probes:
        free = [probes.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(2 * shards)]
    servers = [kind(sandbox, ports, free[1::2]) for ports in zip(free[::2], free[1::2])]
    for server in servers:
        if shards > 1:
            server.sql("CREATE DATABASE pilotlight_shard")
            server.run_file(schema / "node.sql", "pilotlight_shard")
        server.run_file(schema / ("cluster.sql" if shards > 1 else "node.sql"))
    return servers
