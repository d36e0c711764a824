"""The records in a file from GitHub: issues, discussions, and replies saved by mistake."""

from pathlib import Path

from rag.core.threads import Thread
from rag.errors import RagError
from rag.sources.base import FileSet, FilesNeededError, Reader
from rag.sources.fields import Json
from rag.sources.github.issue import is_issue, named_repository, read_issue
from rag.sources.github.links import Repository, repository_at
from rag.sources.json_records import read_records
from rag.sources.marker import Marker
from rag.sources.other_files import error_page
from rag.sources.skipped import Unreadable

MARKER = Marker("repository", "rag_github_dump", "url")
_EXAMPLE = "--base-url https://github.com/OWNER/REPO"


class IssueReader(Reader):
    def __init__(self, files: FileSet) -> None:
        super().__init__(files)
        self._repositories: dict[Path, Repository] = {}

    def recognises_record(self, record: Json) -> bool:
        return MARKER.version_key in record or is_issue(record) or _other_reply(record) is not None

    def read_record(self, record: Json, path: Path) -> Thread | None:
        if MARKER.version_key in record:
            MARKER.check_version(path, record)
            return None
        if not is_issue(record) and (fault := _other_reply(record)):
            raise fault
        return read_issue(record, lambda: self._repository_of(path))

    def _repository_of(self, path: Path) -> Repository:
        if given := self.files.base_url:
            if repository := repository_at(given):
                return repository
            raise RagError(
                f"{path} holds issues, but {given} is not a repository. Pass {_EXAMPLE}."
            )
        if not self.files.files:
            raise FilesNeededError
        if path not in self._repositories:
            self._repositories[path] = _only_repository(path)
        return self._repositories[path]


def _only_repository(path: Path) -> Repository:
    records = (record for _, record in read_records(path) if isinstance(record, dict))
    named = set(filter(None, map(named_repository, records)))
    if len(named) != 1:
        raise RagError(
            f"Cannot tell which repository the issues in {path} are from. Pass {_EXAMPLE}."
        )
    return named.pop()


def _other_reply(record: Json) -> Unreadable | None:
    if {"message", "documentation_url"} <= record.keys():
        return error_page(record["message"], broken=True)
    if {"issue_url", "body"} <= record.keys():
        detail = "This is a comment without its issue. List it in the issue's `comment_data`."
        return Unreadable("comment list", detail, broken=False)
    data = record.get("data")
    if {"incomplete_results", "items"} <= record.keys():
        return _whole_reply(".items[]")
    if isinstance(data, dict) and "repository" in data:
        return _whole_reply(".data.repository[].nodes[]")
    return None


def _whole_reply(items: str) -> Unreadable:
    detail = f"This is a whole reply of GitHub's API. Save its items with `jq -c '{items}'`."
    return Unreadable("API reply", detail, broken=False)
