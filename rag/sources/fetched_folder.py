"""The folder that a fetch fills: a marker, one file a thread, and hidden files to resume from."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from rag.errors import RagError, first_line
from rag.sources.fields import Json
from rag.sources.marker import Marker

_FILES_A_FOLDER = 1000


class FetchedFolder:
    """Threads are stored by number in sections, such as `topics` or `issues`."""

    def __init__(
        self, path: Path, marker: Marker, address: str, is_same_site: Callable[[str], bool]
    ) -> None:
        self.path = path
        self._marker = marker
        self._address = address
        self._is_same_site = is_same_site
        self._numbers: dict[str, set[int]] = {}

    @contextmanager
    def claimed(self) -> Iterator[Self]:
        """The right to write, which one fetch holds at a time."""
        try:
            self._check_is_ours()
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / ".fetch-lock", timeout=0):
                # Another fetch may have claimed the folder before the lock was ours.
                self._check_is_ours()
                yield self
        except Timeout:
            raise RagError(f"Another fetch is writing to {self.path}. Let it finish.") from None
        except (OSError, sqlite3.Error) as error:
            raise RagError(
                f"Cannot write to {self.path}: {first_line(error)}. "
                "Check its free space and permissions, then run this again to continue."
            ) from error

    def numbers(self, section: str) -> set[int]:
        """The stored threads. `store` and `remove` keep the returned set up to date."""
        if section not in self._numbers:
            files = (self.path / section).glob("*/*.json")
            self._numbers[section] = {int(each.stem) for each in files if each.stem.isdecimal()}
        return self._numbers[section]

    def file(self, section: str, number: int) -> Path:
        return self.path / section / f"{number // _FILES_A_FOLDER:04d}" / f"{number}.json"

    def store(self, section: str, number: int, thread: Json) -> None:
        if not (marker := self.path / self._marker.file_name).exists():
            self.write(marker, self._marker.content(self._address))
        self.write(self.file(section, number), thread)
        self.numbers(section).add(number)

    def remove(self, section: str, number: int) -> None:
        self.file(section, number).unlink(missing_ok=True)
        self.numbers(section).discard(number)

    def read(self, file: Path) -> Json:
        """Empty if the file is missing or damaged."""
        with suppress(FileNotFoundError, ValueError):
            if isinstance(value := json.loads(file.read_bytes()), dict):
                return value
        return {}

    def write(self, file: Path, value: Json) -> None:
        """A crash leaves the old file or the new one, never a part."""
        draft = self.path / ".fetch-draft"
        with draft.open("w", encoding="ascii") as stream:
            stream.write(json.dumps(value, separators=(",", ":")) + "\n")
            stream.flush()
            os.fsync(stream.fileno())
        file.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(file)

    def _check_is_ours(self) -> None:
        folder, marker = self.path, self._marker
        if not folder.exists():
            return
        if not folder.is_dir():
            raise RagError(f"{folder} is a file. Give --out a folder.")
        if all(each.name.startswith(".") for each in folder.iterdir()):
            return
        held = marker.address_in(folder)
        if held is None:
            raise RagError(
                f"{folder} holds files that are not a fetched {marker.noun}. Give another --out."
            )
        if not self._is_same_site(held):
            raise RagError(
                f"{folder} holds {held or f'another {marker.noun}'}, not {self._address}. "
                f"Give another --out or, if the {marker.noun} has moved, "
                f"correct {marker.address_key} in its {marker.file_name}."
            )
