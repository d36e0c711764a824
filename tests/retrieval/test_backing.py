"""Notes and threads, judged together."""

from dataclasses import replace
from io import StringIO

import pytest

from rag import Assistant
from rag.diagnosis.threads import thread_diagnosis
from rag.fronts.terminal import Terminal
from rag.retrieval.online.public_words import public_words
from support import forum
from support.discourse import BASE_URL, HOST, code, paragraph
from support.indexes import build, ids, index_of

SHAPES = "RuntimeError: mat1 and mat2 shapes cannot be multiplied ({})"
WIDGET = "ValueError: odd widget count in the sprocket table"


@pytest.fixture(scope="module")
def assistant(tmp_path_factory):
    flatten = paragraph("Use torch.flatten with start_dim=1, so that the batch is kept.")
    words = "I changed the image size and now the last layer fails."
    extra = [
        forum.solved(
            5, "My classifier head will not run", words, SHAPES.format("1x512 and 64x10"), flatten
        ),
        forum.solved(
            6, "Widgets", "It fails.", WIDGET, paragraph("You need to add a spare:"), code("pad(1)")
        ),
    ]
    return Assistant.open(index_of(tmp_path_factory.mktemp("backing"), [*forum.topics(), *extra]))


@pytest.mark.parametrize(("sizes", "thread"), [("32x256 and 400x10", 1), ("1x800 and 100x10", 5)])
def test_threads_are_chosen_for_the_cause(assistant, sizes, thread):
    answer = assistant.ask(forum.traceback(SHAPES.format(sizes)))
    assert answer.causes[0].note == "builtin/mat1-mat2-shapes"
    assert answer.causes[0].threads == [f"{HOST}/{thread}"]
    assert ids(answer)[0] == str(thread)


def test_a_builds_diagnoses_serve_until_the_notes_change(tmp_path, monkeypatch):
    judged = []

    def judge(report):
        judged.append(report)
        return thread_diagnosis(report)

    def asked():
        judged.clear()
        answer = Assistant.open(index).ask(forum.traceback(SHAPES.format("32x256 and 400x10")))
        return answer, bool(judged)

    index = index_of(tmp_path, forum.topics())
    monkeypatch.setattr("rag.assistant.thread_diagnosis", judge)
    answer, is_judged_again = asked()
    assert answer.causes[0].threads == [f"{HOST}/1"]
    assert not is_judged_again

    for module in ("retrieval.corpus", "indexing.analysers", "indexing.derive"):
        monkeypatch.setattr(f"rag.{module}.edition", lambda: 1)
    assert asked() == (answer, True)
    assert build(index).counts["embedded"] == 0
    assert asked() == (answer, False)


def test_a_thread_is_not_listed_for_the_same_message_with_another_fix(tmp_path):
    fix = paragraph("Set in_features of the linear layer to the number of features that it gets.")
    same, other = (SHAPES.format(sizes) for sizes in ("8x300 and 200x10", "1x800 and 100x10"))
    unrelated = paragraph("Your file was opened twice, so close the first handle.")
    threads = [
        forum.solved(number, "My head will not run", "It fails.", error, answer)
        for number, error, answer in ((5, same, fix), (6, other, unrelated), (7, same, unrelated))
    ]
    index = index_of(tmp_path, [*forum.topics(), *threads])
    answer = Assistant.open(index).ask(forum.traceback(SHAPES.format("32x256 and 400x10")), k=9)
    keys = {each.id.rpartition("/")[2]: each.cause_key for each in answer.results}
    assert (keys["5"], keys["6"], keys["7"]) == (answer.causes[0].key, None, None)
    assert set(answer.causes[0].threads) == {f"{HOST}/1", f"{HOST}/5"}


def test_a_fix_that_only_hides_the_fault_is_not_listed(tmp_path):
    fix = "Set the Linear layer's in_features to the features it gets after flatten and pooling."
    error = SHAPES.format("8x300 and 200x10")
    hiding = forum.solved(5, "Help", "It fails.", error, paragraph(f"{fix} strict=False"))
    index = index_of(tmp_path, [*forum.topics(), hiding])
    answer = Assistant.open(index).ask(forum.traceback(SHAPES.format("32x256 and 400x10")))
    assert {each.id: each.cause_key for each in answer.results}[f"{HOST}/5"] == answer.causes[0].key
    assert answer.causes[0].threads == [f"{HOST}/1"]


def test_a_program_that_only_has_a_causes_words_does_not_back_it(tmp_path):
    program = "class Net(nn.Module):\n  # linear layer in_features\n  # number of features\n  pass"
    fix = paragraph("You need to close the first handle:") + code(program)
    same = forum.solved(5, "Help", "It fails.", SHAPES.format("8x300 and 200x10"), fix)
    index = index_of(tmp_path, [*forum.topics(), same])
    answer = Assistant.open(index).ask(forum.traceback(SHAPES.format("32x256 and 400x10")))
    assert "5" in ids(answer)
    assert [name for each in answer.causes for name in each.threads] == [f"{HOST}/1"]


def test_a_sure_cause_gives_its_threads_two_lines(assistant):
    answer = assistant.ask(forum.traceback(SHAPES.format("32x256 and 400x10")))
    sure = replace(answer.causes[0], confidence="high", check=None)
    results = [replace(each, title="A long title " * 20) for each in answer.results]

    def lines(cause):
        alone = replace(answer, causes=[cause], more_causes=[], results=results)
        Terminal(shown := StringIO()).answer(alone)
        return shown.getvalue().splitlines()

    *above, title, link = lines(sure)
    assert above == lines(replace(sure, threads=[]))
    assert "Solved this way: A long title" in title and link.strip() == results[0].fix.url


@pytest.mark.parametrize("error", [forum.SHAPES, forum.NO_GRAD, forum.MEMORY])
def test_an_index_never_changes_a_notes_first_cause(assistant, error):
    alone, beside = (each.ask(forum.traceback(error)) for each in (Assistant.open(), assistant))
    assert beside.causes[0].advice == alone.causes[0].advice


def test_a_cause_that_only_a_thread_knows_is_a_cause(assistant):
    (cause,) = assistant.ask(forum.traceback(WIDGET)).causes
    assert (cause.note, cause.threads, cause.confidence) == (None, [f"{HOST}/6"], "high")
    assert "add a spare" in cause.advice and "pad(1)" in cause.advice
    assert cause.references == [f"{BASE_URL}/t/widgets/6/2"]


def test_a_quoted_fix_keeps_the_steps_after_its_opening_remark(tmp_path):
    steps = [paragraph("I had this error too, and this is how I solved it."), paragraph("Run:")]
    solved = forum.solved(6, "Widgets", "It fails.", WIDGET, *steps, code("pad(1)\n" * 9))
    (cause,) = Assistant.open(index_of(tmp_path, [*forum.topics(), solved])).ask(WIDGET).causes
    assert cause.advice.count("pad(1)") == 9


@pytest.mark.parametrize(
    ("error", "confidences"),
    [
        ("ValueError: 7 widgets do not fit the sprocket table of 9", ["low"]),
        ("ValueError: math domain error", []),
    ],
)
def test_one_thread_proves_no_error_with_many_causes(tmp_path, error, confidences):
    solved = forum.solved(6, "Widgets", "It fails.", error, paragraph("You need to add a spare."))
    assistant = Assistant.open(index_of(tmp_path, [*forum.topics(), solved]))
    answer = assistant.ask(f"import torch\n\n{forum.traceback(error)}")
    assert ids(answer)[0] == "6"
    assert [each.confidence for each in answer.causes if each.origin == "thread"] == confidences


def test_nothing_matching_gives_no_cause(assistant):
    assert assistant.ask(forum.traceback(forum.UNRELATED)).causes == []


def test_public_words_hold_no_name_of_the_users():
    signature = "AcmeNet cannot load 'model' from acme/payroll-7b for zorblax in PATH"
    assert public_words("acme.AcmeError", signature) == ["cannot", "load", "from", "for", "in"]


def test_old_advice_is_marked_ranked_lower_and_never_a_cause(tmp_path):
    old = paragraph("You need to go back:") + code("pip install torch==1.4.0")
    threads = [
        forum.solved(7, WIDGET, "It fails.", WIDGET, old),
        forum.solved(8, "Help", "It fails.", WIDGET, paragraph("You need to add a spare widget.")),
    ]
    answer = Assistant.open(index_of(tmp_path, [*forum.topics(), *threads])).ask(WIDGET)
    assert ids(answer)[:2] == ["8", "7"]
    assert "1.4" in answer.results[1].outdated
    assert [cause.threads for cause in answer.causes] == [[f"{HOST}/8"]]


def test_a_removed_name_is_answered_from_the_table(assistant):
    error = "ImportError: cannot import name 'AdamW' from 'transformers'"
    (cause,) = assistant.ask(forum.traceback(error, "from transformers import AdamW")).causes
    assert "torch.optim" in cause.advice


def test_a_version_conflict_counts_only_if_the_error_involves_it():
    def titles(error):
        return [each.title for each in Assistant.open().ask(f"{listed}\n\n{error}").causes]

    listed = "Package Version\n------- -------\ntorch 2.5.1\ntorchvision 0.15.2"
    assert any("0.15.2" in title for title in titles("OSError: torchvision has a bad image"))
    assert not any("0.15.2" in title for title in titles(forum.SHAPES))
