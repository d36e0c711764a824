import pytest

from rag import Assistant
from rag.diagnosis.diagnose import diagnose
from rag.evidence.failure import gather_evidence
from rag.rules.notes import read_note


def notes_for(text, team=()):
    return list(dict.fromkeys(each.cause.note for each in diagnose(gather_evidence(text), team)))


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("my loss is nan", "nan-loss"),
        ("AssertionError: loss is nan", "nan-loss"),
        ("How do I fix NaNs in my gradients?", "nan-loss"),
        ("getting NaNs with fp16", "nan-loss"),
        ("The network predicts the same class for everything", "flat-loss"),
        ("The dataloader is the bottleneck", "idle-gpu"),
        ("all_reduce never returns", "collective-timeout"),
        ("OOM after several epochs", "growing-memory"),
        ("The loss isn’t going down", "flat-loss"),
        ("Accuracy is stuck at 10%", "flat-loss"),
        ("GPU utilisation is very low", "idle-gpu"),
        ("training hangs with DDP", "collective-timeout"),
        ("The script hangs after one epoch", "job-hangs"),
        ("RAM keeps increasing", "growing-memory"),
        ("I get different results on every run", "results-differ"),
    ],
)
def test_a_symptom_finds_its_note(text, note):
    assert notes_for(text) == [f"builtin/{note}"]


@pytest.mark.parametrize(
    "text",
    [
        "How to replace NaN in the output with zero?",
        "How do I freeze the layers of a model?",
        "The loss is not NaN",
        "The validation loss does not decrease",
        "The same output for different inputs",
        "I changed the loss. It does not compile.",
        "my laptop hangs",
        "A model without learning rate decay",
    ],
)
def test_other_questions_find_none(text):
    assert notes_for(text) == []


def test_a_known_message_comes_before_a_symptom():
    text = "The loss is nan, and then:\nRuntimeError: CUDA error: device-side assert triggered"
    assert notes_for(text) == ["builtin/device-side-assert"]


def test_a_team_note_is_found_in_other_words():
    notes = [
        read_note("hang", {"title": "Multi-node training is stuck"}, "Set NCCL_SOCKET_IFNAME=ib0."),
        read_note("nan", {"title": "The loss turns NaN"}, "Drop shard 7."),
    ]
    assert notes_for("my DDP job freezes", notes) == ["hang", "builtin/collective-timeout"]


@pytest.mark.parametrize("listed", ['\n  - "queue|slurm pending"', " queue|slurm pending"])
def test_a_team_note_lists_its_own_symptom(listed, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/queue.md").write_text(f"---\nsymptoms:{listed}\n---\nUse `--qos=short`.\n")
    (tmp_path / "rag.toml").write_text('notes = ["notes"]\n')
    assistant = Assistant.open(config=tmp_path / "rag.toml")
    assert assistant.ask("still pending in slurm").causes[0].advice == "Use `--qos=short`."
    assert assistant.ask("is slurm installed").causes == []


@pytest.mark.parametrize("text", ["my loss is nan", "AssertionError: the loss does not fall"])
def test_an_index_changes_no_cause(text, forum_index):
    alone, indexed = (Assistant.open(each).ask(text).causes for each in (None, forum_index))
    assert alone
    assert [each.key for each in indexed] == [each.key for each in alone]
