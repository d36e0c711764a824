"""SQLite connections for files that are written once, in a draft, and then only read."""

import sqlite3
from pathlib import Path

DURABLE_FILE = "threads.sqlite"


def open_draft(path: Path) -> sqlite3.Connection:
    """No journal: an interrupted draft is thrown away, never recovered."""
    connection = sqlite3.connect(path)
    connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
    return connection


def open_published(path: Path) -> sqlite3.Connection:
    """Immutable, so it takes no locks and works on a read-only mount."""
    uri = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
    return sqlite3.connect(uri, uri=True, check_same_thread=False, cached_statements=0)
