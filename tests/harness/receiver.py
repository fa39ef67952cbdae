"""A loopback stand-in for Pyroscope, Parca and an OTLP collector.

It shares no code or schema with the daemon, and refuses what those servers' sources refuse.
"""

import base64
import gzip
import json
import re
import socket
import ssl
import threading
import time
import uuid
from collections import Counter, defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Callable, Optional

Fields = defaultdict[int, list[Any]]
Answer = tuple[int, dict[str, str], bytes]
# By the sample's and the period's type in OTLP. Any other profile is named after its period's type.
PYROSCOPE_NAMES = {("samples", "cpu"): "process_cpu", ("off_cpu", ""): "off_cpu"}


@dataclass
class Received:
    """One profile."""

    target: str
    labels: dict[str, str]
    value_type: str
    from_ns: int
    to_ns: int
    stacks: dict[str, int]
    by_label: dict[str, int]  # by each KEY=VALUE of its samples


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def fields(data: bytes) -> Fields:
    """A protobuf message, by field number."""
    found: Fields = defaultdict(list)
    at = 0
    while at < len(data):
        key, at = read_varint(data, at)
        assert key & 7 in (0, 1, 2), "wire type"
        value, at = (int.from_bytes(data[at : at + 8], "little"), at + 8) if key & 7 == 1 else read_varint(data, at)
        found[key >> 3].append(data[at : at + value] if key & 7 == 2 else value)
        at += value if key & 7 == 2 else 0
    assert at == len(data), "message cut short"
    return found


def number(message: Fields, field: int) -> int:
    return int(message[field][0]) if message[field] else 0


def packed(message: Fields, field: int) -> list[int]:
    data, at, values = b"".join(message[field]), 0, []
    while at < len(data):
        value, at = read_varint(data, at)
        values.append(value)
    return values


def read_pprof(target: str, pairs: list[dict[str, str]], encoded: str) -> Received:
    labels = {pair["name"]: pair["value"] for pair in pairs}
    assert len(labels) == len(pairs) <= 30 and labels["__name__"] and labels["service_name"]
    assert all(re.fullmatch(r"[a-zA-Z_]\w*", name) and len(value.encode()) <= 2048 for name, value in labels.items())
    plain = gzip.decompress(base64.b64decode(encoded, validate=True))
    profile = fields(plain)
    strings = [text.decode() for text in profile[6]]
    mappings, locations, functions = ([fields(entry) for entry in profile[field]] for field in (3, 4, 5))
    assert strings[0] == "" and len(plain) <= 2 << 20 and 0 < len(profile[2]) <= 16000
    for table in (mappings, locations, functions):
        assert [number(entry, 1) for entry in table] == list(range(1, len(table) + 1)), "IDs must run from 1"
    names = [[strings[number(functions[number(fields(line), 1) - 1], 2)] for line in entry[4]] for entry in locations]
    stacks: dict[str, int] = defaultdict(int)
    by_label: dict[str, int] = defaultdict(int)
    for sample in map(fields, profile[2]):
        own = {strings[number(label, 1)]: strings[number(label, 2)] for label in map(fields, sample[3])}
        assert all(re.fullmatch(r"[a-zA-Z_]\w*", key) for key in own), "they become labels of series"
        assert len({**labels, **own}) == len(labels) + len(sample[3]) <= 30
        for key, text in own.items():
            by_label[f"{key}={text}"] += packed(sample, 2)[-1]
        assert len(packed(sample, 2)) == len(profile[1]) and 0 not in packed(sample, 1)
        stacks[";".join(reversed([name for at in packed(sample, 1) for name in names[at - 1]]))] += packed(sample, 2)[-1]
    start = number(profile, 9)
    assert profile[11] and number(profile, 10) > 0
    return Received(target, labels, strings[number(fields(profile[1][-1]), 1)], start, start + number(profile, 10), stacks, by_label)


def read_pyroscope(body: bytes) -> list[Received]:
    found = []
    for series in json.loads(body)["series"]:
        (sample,) = series["samples"]
        assert str(uuid.UUID(sample["ID"])) == sample["ID"]
        found.append(read_pprof("pyroscope", series["labels"], sample["rawProfile"]))
        assert -3600 < found[-1].from_ns / 1e9 - time.time() < 600
    return found


def read_parca(body: bytes) -> list[Received]:
    request = json.loads(body)
    assert set(request) == {"series", "normalized"}
    return [read_pprof("parca", series["labels"]["labels"], series["samples"][0]["rawProfile"]) for series in request["series"]]


def read_otlp(body: bytes) -> list[Received]:
    if not body:
        return []
    request = fields(body)
    tables = fields(request[2][0])
    assert all(tables[field][0] == b"" for field in (1, 2, 3, 5, 6, 7)), "entry 0 of every table must be empty"
    assert fields(tables[4][0]) == {1: [bytes(16)], 2: [bytes(8)]}, "link 0 must have IDs of zeros"
    assert all(len(set(tables[field])) == len(tables[field]) for field in (3, 5, 6, 7)), "duplicate entries"
    strings = [text.decode() for text in tables[5]]
    functions = [strings[number(fields(entry), 1)] for entry in tables[3]]
    names = [[functions[number(fields(line), 1)] for line in fields(entry)[3]] for entry in tables[2]]
    found = []
    for resource in map(fields, request[1]):
        labels = {pair[1][0].decode(): fields(pair[2][0])[1][0].decode() for pair in map(fields, fields(resource[1][0])[1])}
        profile = fields(fields(resource[2][0])[2][0])
        value_type = strings[number(fields(profile[1][0]), 1)]
        period_type = strings[number(fields(profile[5][0]), 1)] if number(profile, 6) else ""
        labels["__name__"] = PYROSCOPE_NAMES.get((value_type, period_type), period_type)
        assert labels["__name__"] and labels["service.name"] and len(profile[7][0]) == 16
        stacks: dict[str, int] = defaultdict(int)
        by_label: dict[str, int] = defaultdict(int)
        for sample in map(fields, profile[2]):
            locations = packed(fields(tables[7][number(sample, 1)]), 1)
            (value,) = packed(sample, 4)
            for pair in (fields(tables[6][at]) for at in packed(sample, 2)):
                by_label[f"{strings[number(pair, 1)]}={fields(pair[2][0])[1][0].decode()}"] += value * (number(profile, 6) or 1)
            stacks[";".join(reversed([name for at in locations for name in names[at]]))] += value * (number(profile, 6) or 1)
        start = number(profile, 3)
        found.append(Received("otlp", labels, value_type.replace("samples", "cpu"), start, start + number(profile, 4), stacks, by_label))
    return found


ROUTES: dict[tuple[str, str], Callable[[bytes], list[Received]]] = {
    ("/push.v1.PusherService/Push", "application/json"): read_pyroscope,
    ("/api/profiles/writeraw", "application/json"): read_parca,
    ("/v1development/profiles", "application/x-protobuf"): read_otlp,
}


class Handler(BaseHTTPRequestHandler):
    server: "Receiver"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((time.monotonic(), dict(self.headers)))
        status, headers, reply = self.server.interfere() or self.take(body)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(reply))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    def take(self, body: bytes) -> Answer:
        try:
            plain = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
            self.server.profiles += ROUTES[self.path, self.headers["Content-Type"]](plain)
        except (AssertionError, LookupError, ValueError) as fault:
            self.server.faults.append(fault)
            return 400, {}, repr(fault).encode()
        return 200, {}, b"{}" if self.headers["Content-Type"] == "application/json" else b""

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


class Receiver(ThreadingHTTPServer):
    """Serves until it is closed. Set `interfere` to answer in place of taking a request."""

    def __init__(self, tls: Optional[ssl.SSLContext] = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.socket: socket.socket = tls.wrap_socket(self.socket, server_side=True) if tls else self.socket
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.profiles: list[Received] = []
        self.faults: list[Exception] = []
        self.requests: list[tuple[float, dict[str, str]]] = []
        self.interfere: Callable[[], Optional[Answer]] = lambda: None
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *arguments: Any) -> None:
        self.shutdown()
        self.server_close()

    def total(self, target: str, value_type: str, pattern: str = "") -> int:
        chosen = [profile for profile in self.profiles if (profile.target, profile.value_type) == (target, value_type)]
        return sum(value for profile in chosen for stack, value in profile.stacks.items() if re.search(pattern, stack))

    def by_label(self, target: str, value_type: str) -> Counter[str]:
        chosen = [profile for profile in self.profiles if (profile.target, profile.value_type) == (target, value_type)]
        return sum((Counter(profile.by_label) for profile in chosen), Counter())
