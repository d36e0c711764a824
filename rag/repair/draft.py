"""The changes made so far, which exist only in memory until they are applied."""

import io
import tokenize
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path

from rag.core.changes import diff_between
from rag.core.source import Source, Span
from rag.environment.commands import Command
from rag.results import Cause, Change, Edit


@dataclass(frozen=True, slots=True)
class PackageLayers:
    """Other releases, to go before the user's own on the import path."""

    # The requirement of each package that was asked for.
    asked: Mapping[str, str]
    folders: tuple[Path, ...]
    # The commands that bring the user's own back, once these are installed.
    undo: list[Command]


@dataclass(frozen=True, slots=True)
class Remedy:
    """A cause whose change is to be tried."""

    cause: Cause
    packages: PackageLayers | None = None


@dataclass(frozen=True, slots=True)
class EditedFile:
    saved: bytes
    encoding: str
    before: Source
    after: Source

    @classmethod
    def read(cls, path: Path) -> "EditedFile":
        saved = path.read_bytes()
        encoding = tokenize.detect_encoding(io.BytesIO(saved).readline)[0].removesuffix("-sig")
        source = Source(str(path), saved.decode(encoding))
        return cls(saved, encoding, source, source)

    @property
    def content(self) -> bytes:
        return self.after.text.encode(self.encoding)


@dataclass(frozen=True, slots=True)
class ProjectDraft:
    remedies: tuple[Remedy, ...] = ()
    files: Mapping[Path, EditedFile] = field(default_factory=dict)

    def file(self, name: str) -> EditedFile:
        path = Path(name).resolve()
        return self.files.get(path) or EditedFile.read(path)

    def plus(self, remedy: Remedy) -> "ProjectDraft":
        """Its edits are of the files as they stand in this draft."""
        edits = remedy.cause.change.edits if remedy.cause.change else []
        files = dict(self.files)
        for name in {edit.file for edit in edits}:
            file = self.file(name)
            text = file.after.edited(edit for edit in edits if edit.file == name)
            files[Path(name).resolve()] = replace(file, after=Source(file.after.file, text))
        return ProjectDraft((*self.remedies, remedy), files)

    @property
    def key(self) -> object:
        """The same for two drafts that make the same project."""
        changed = {(path, f.content) for path, f in self.files.items() if f.content != f.saved}
        return frozenset(changed), frozenset(self.layers)

    @property
    def packages(self) -> PackageLayers | None:
        """A later move of packages includes the earlier ones."""
        return next((each.packages for each in reversed(self.remedies) if each.packages), None)

    @property
    def layers(self) -> tuple[Path, ...]:
        return self.packages.folders if self.packages else ()

    @property
    def commands(self) -> list[list[str]]:
        changes = (each.cause.change for each in self.remedies)
        return [change.command for change in changes if change and change.command]

    def proved_change(self) -> Change:
        """All of it as one change."""
        files = self.files.values()
        return Change(
            diff="".join(diff_between(each.before, each.after) for each in files) or None,
            command=self.commands[-1] if self.commands else None,
            edits=[edit for each in files for edit in _edits(each.before, each.after)],
            proved=True,
        )


def moved_line(before: Source, after: Source, line: int) -> int:
    """Where a line is after an edit. Of a rewritten stretch, its last line counts."""
    for kind, start, end, new_start, new_end in _compared(before, after):
        if start < line <= end:
            return new_start + line - start if kind == "equal" else max(new_end, 1)
    return line


def _edits(before: Source, after: Source) -> Iterable[Edit]:
    for kind, start, end, new_start, new_end in _compared(before, after):
        if kind != "equal":
            span = Span(before.offset(start + 1), before.offset(end + 1))
            yield before.replace(span, "".join(after.lines[new_start:new_end]))


def _compared(before: Source, after: Source) -> Iterable[tuple[str, int, int, int, int]]:
    return SequenceMatcher(None, before.lines, after.lines, autojunk=False).get_opcodes()
