"""Each trial gets a confined process of its own, and leaves nothing behind."""

import io
import multiprocessing
import os
import pickle
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from rag.errors import RagError, first_line
from rag.repair.confinement import Confinement, enter
from rag.repair.draft import ProjectDraft
from rag.repair.observer import TrialJob, observe
from rag.repair.project_copy import within
from rag.repair.trial import Goal, Trial

# Every descendant of a trial has it, even one that has left its process group.
_MARK = "RAG_TRIAL"


@dataclass(frozen=True, slots=True)
class Runner:
    job: TrialJob
    project: Path
    confinement: Confinement
    scratch: Path

    def can_edit(self, file: Path) -> bool:
        return self.confinement is Confinement.OVERLAY or file.is_relative_to(self.project)

    def run(self, draft: ProjectDraft, goal: Goal) -> Trial:
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        ours, theirs = context.Pipe(duplex=False)
        files = {path: file.content for path, file in draft.files.items()}
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder, ours:
            arguments = (Path(folder), files, draft.layers, goal, theirs)
            process = context.Process(target=self._in_child, args=arguments)  # type: ignore[attr-defined]
            process.start()
            theirs.close()
            try:
                result = _PathUnpickler(io.BytesIO(ours.recv_bytes())).load()
            except EOFError:
                result = "A trial was killed from outside. Check that there is memory enough."
            finally:
                process.kill()
                process.join()
                _end_marked(folder)
        if not isinstance(result, Trial):
            raise RagError(result)
        return result

    def _in_child(
        self,
        folder: Path,
        files: Mapping[Path, bytes],
        layers: Sequence[Path],
        goal: Goal,
        results: Connection,
    ) -> None:
        if sys.platform != "win32":
            os.setsid()  # Ctrl-C is for the parent, which ends all of this.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.environ[_MARK] = str(folder)
        root = Path(self.project.anchor)
        result: Trial | str
        try:
            root = enter(self.confinement, self.project, folder, files)
            result = self._observe(root, layers, goal)
        except RagError as error:
            result = str(error)
        except OSError as error:
            result = f"Cannot set up a trial: {first_line(error)}. `rag run` needs none."
        pickled = io.BytesIO()
        _PathPickler(pickled, str(within(root, self.project)), str(self.project)).dump(result)
        results.send_bytes(pickled.getvalue())

    def _observe(self, root: Path, layers: Sequence[Path], goal: Goal) -> Trial:
        def in_view(word: str) -> str:
            is_ours = Path(word).is_relative_to(self.project)
            return str(within(root, Path(word))) if is_ours else word

        program, *words = self.job.command
        given = [each for each in [os.environ.get("PYTHONPATH")] if each]
        paths = [in_view(path) for each in given for path in each.split(os.pathsep)]
        if paths := [*map(str, layers), *paths]:
            os.environ["PYTHONPATH"] = os.pathsep.join(paths)
        if place := goal.statement:
            goal = replace(goal, statement=replace(place, file=in_view(place.file)))
        job = replace(self.job, command=[program, *map(in_view, words)])
        return observe(job, goal, self.confinement is Confinement.LANDLOCK)


class _PathPickler(pickle.Pickler):
    """Names the user's files, wherever a result names their copies."""

    def __init__(self, file: io.BytesIO, copy: str, real: str) -> None:
        super().__init__(file)
        self._copy, self._real = copy, real

    def persistent_id(self, value: object) -> str | None:
        is_path = type(value) is str and self._copy != self._real and self._copy in value
        return str(value).replace(self._copy, self._real) if is_path else None


class _PathUnpickler(pickle.Unpickler):
    def persistent_load(self, text: str) -> str:
        return text


def _end_marked(mark: str) -> None:
    def marked() -> list[psutil.Process]:
        found = psutil.process_iter(["environ"])
        return [each for each in found if (each.info["environ"] or {}).get(_MARK) == mark]

    while left := marked():  # One may start another meanwhile.
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(left, timeout=0.1)
