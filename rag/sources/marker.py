"""The file in a fetched folder that says which site the folder holds, and in which format."""

from dataclasses import dataclass
from pathlib import Path

from rag.errors import RagError
from rag.sources import fields
from rag.sources.fields import Json
from rag.sources.json_records import read_records

_VERSION = 1


@dataclass(frozen=True, slots=True)
class Marker:
    # What the site is, for messages: "forum" or "repository".
    noun: str
    version_key: str
    address_key: str

    @property
    def file_name(self) -> str:
        return f"{self.noun}.json"

    def content(self, address: str) -> Json:
        return {self.version_key: _VERSION, self.address_key: address}

    def address_in(self, folder: Path) -> str | None:
        """The address as it is written there. None if the folder has no such marker."""
        _, record = next(read_records(folder / self.file_name), (None, None))
        if not isinstance(record, dict) or self.version_key not in record:
            return None
        self.check_version(folder / self.file_name, record)
        return fields.one_line(record.get(self.address_key)) or ""

    def check_version(self, path: Path, record: Json) -> None:
        if (fields.integer(record[self.version_key]) or 0) > _VERSION:
            raise RagError(f"{path} is from a newer release of rag. Upgrade rag to use this dump.")
