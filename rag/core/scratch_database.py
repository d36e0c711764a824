"""A SQLite file that only saves work, so that a damaged one can be replaced by an empty one."""

import logging
import sqlite3
from pathlib import Path

log = logging.getLogger(__name__)


def open_or_replace(path: Path, setup: str) -> sqlite3.Connection:
    """`setup` is a script that makes the tables if they are missing."""
    try:
        return _open(path, setup)
    except sqlite3.OperationalError:  # A full disk or a lock, not damage.
        raise
    except sqlite3.DatabaseError:
        log.warning("%s is damaged, so the work that it recorded is done again.", path)
        delete_database(path)
        return _open(path, setup)


def delete_database(path: Path) -> None:
    for suffix in ("", "-journal"):
        path.with_name(path.name + suffix).unlink(missing_ok=True)


def _open(path: Path, setup: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path)
    try:
        connection.executescript(setup)
        if connection.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise sqlite3.DatabaseError
    except sqlite3.Error:
        connection.close()
        raise
    return connection
