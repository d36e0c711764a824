"""The records in a Discourse dump: topics, the folder's marker, and replies saved by mistake."""

from pathlib import Path

from rag.core.threads import Thread
from rag.sources.base import FileSet, Reader
from rag.sources.discourse.address import (
    MARKER,
    Addresses,
    normalise_base_url,
)
from rag.sources.discourse.topic import is_topic, read_topic
from rag.sources.fields import Json
from rag.sources.other_files import error_page
from rag.sources.skipped import Unreadable

_LIST_KEYS = frozenset({"topic_list", "grouped_search_result"})
_ERROR_KEYS = frozenset({"errors", "error", "error_type", "extras", "status", "message"})


class TopicReader(Reader):
    def __init__(self, files: FileSet) -> None:
        super().__init__(files)
        self._base_url = None if files.base_url is None else normalise_base_url(files.base_url)
        self._addresses = Addresses(files.root, files.files)

    def recognises_record(self, record: Json) -> bool:
        return MARKER.version_key in record or is_topic(record) or _other_reply(record) is not None

    def read_record(self, record: Json, path: Path) -> Thread | None:
        if MARKER.version_key in record:
            MARKER.check_version(path, record)
            return None
        if not is_topic(record) and (fault := _other_reply(record)):
            raise fault
        return read_topic(record, lambda topic: self._base_url or self._addresses.of(path, topic))

    def detached(self, folder: Path) -> Reader:
        copy = TopicReader(self.files._replace(files=()))
        copy._base_url = self._base_url or self._addresses.marked(folder)
        return copy


def _other_reply(record: Json) -> Unreadable | None:
    is_list_entry = {"slug", "posts_count"} <= record.keys() and "posts" not in record
    if is_list_entry or not _LIST_KEYS.isdisjoint(record):
        detail = "This lists topics without their posts. Download each as /t/ID.json."
        return Unreadable("topic list", detail, broken=False)
    complaint = record.get("errors") or record.get("error") or record.get("error_type")
    if complaint and record.keys() <= _ERROR_KEYS:
        return error_page(complaint[0] if isinstance(complaint, list) else complaint, broken=True)
    return None
