import json
import subprocess
import sys

import pytest

from rag import Assistant
from rag.retrieval.notes.similar_notes import similar_notes
from rag.tracebacks import parse
from support import forum


def nearest(text):
    best = similar_notes(parse(text), 3)[0]
    return best.id.removeprefix("builtin/"), best.confidence


def test_a_reworded_message_finds_its_note_and_gets_its_causes():
    text = "RuntimeError: the shapes of mat1 and mat2 cannot be multiplied"
    assert nearest(text) == ("mat1-mat2-shapes", "high")
    (cause, *_) = Assistant.open().ask(text).causes
    assert (cause.note, cause.confidence) == ("builtin/mat1-mat2-shapes", "low")


@pytest.mark.parametrize(
    "text",
    [
        "ModuleNotFoundError: No module named 'quokka'",
        "TypeError: Quokka.__init__() got an unexpected keyword argument 'pouch'",
        forum.UNRELATED,
        "How long should sourdough rise?",
        "漢字",
    ],
)
def test_another_name_or_subject_matches_no_note(text):
    assert {each.confidence for each in similar_notes(parse(text), 3)} <= {"none"}
    assert Assistant.open().ask(text).results == []


def test_a_plain_question_is_matched_by_its_stems():
    assert nearest("loading checkpoints from a GPU on a CPU machine") == (
        "load-cuda-checkpoint-on-cpu",
        "low",
    )


def test_a_changed_api_is_a_cause_though_no_note_is_about_it():
    error = "TypeError: ReduceLROnPlateau.__init__() got an unexpected keyword argument 'verbose'"
    answer = Assistant.open().ask(error)
    assert (answer.confidence, answer.causes[0].origin, answer.results) == ("high", "versions", [])


@pytest.mark.parametrize(
    ("text", "unused"),
    [
        (forum.SHAPES, {"numpy", "tantivy", "rich", "huggingface_hub"}),
        (forum.UNRELATED, {"numpy", "huggingface_hub"}),
        ("why does my loss stay flat?", {"numpy", "huggingface_hub"}),
    ],
)
def test_with_no_index_a_question_needs_no_model_and_no_home(tmp_path, monkeypatch, text, unused):
    (tmp_path / "file").touch()
    monkeypatch.setenv("RAG_HOME", str(tmp_path / "file" / "home"))
    command = [sys.executable, "-X", "importtime", "-m", "rag", "ask", "--json", text]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    assert finished.returncode == (0 if json.loads(finished.stdout)["causes"] else 1)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "click" in imported
    assert not imported & unused
