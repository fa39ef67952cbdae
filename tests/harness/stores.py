"""Digests of what a store's file answers, through `query --db` and through its SQL views."""

import hashlib
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from harness.daemon import pilotlight


def digest(lines: Iterable[str]) -> str:
    """The number of lines and their hash, in whatever order they come."""
    ordered = sorted(lines)
    return f"{len(ordered)} " + hashlib.sha256("\n".join(ordered).encode()).hexdigest()


def ask(store: Path, words: Sequence[str]) -> str:
    return digest(pilotlight("query", "--db", store, *words, check=True).stdout.splitlines())


def connect(store: Path) -> "closing[sqlite3.Connection]":
    """For a store that no daemon has open."""
    return closing(sqlite3.connect(f"file:{store}?immutable=1", uri=True))


def read_view(db: sqlite3.Connection, name: str, columns: Sequence[str]) -> str:
    return digest(map(repr, db.execute(f"SELECT {', '.join(columns)} FROM {name}")))


def read_views(store: Path) -> dict[str, Any]:
    """Each view's columns, and the digest of its rows."""
    with connect(store) as db:
        names = [name for name, in db.execute("SELECT name FROM sqlite_schema WHERE type = 'view'")]
        columns = {name: [row[1] for row in db.execute(f"PRAGMA table_info({name})")] for name in names}
        return {name: [columns[name], read_view(db, name, columns[name])] for name in names}


def copy_without_detail(store: Path, copy: Path, finest: str) -> Path:
    """A copy in which the tiers below `finest`, "minute" or "hour", count as expired."""
    with closing(sqlite3.connect(f"file:{store}?mode=ro", uri=True)) as source, closing(sqlite3.connect(copy)) as db:
        source.backup(db)
        with db:
            db.execute("UPDATE slices SET detail_ns = to_ns WHERE tier = ?", [{"minute": 1, "hour": 2}[finest]])
    return copy
