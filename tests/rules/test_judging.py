import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag import RagError
from rag.diagnosis.diagnose import diagnose
from rag.diagnosis.rank import more_causes, shortlist
from rag.evidence.failure import gather_evidence
from rag.rules.notes import read_note
from rag.rules.templates import fill_text
from support import forum

BODY = """Each worker needs a shard.

## The folder is not mounted
```cause
proved if: shards == 0
say: No shard was found
check: List the folder.
```
Start the job with `--mount /data`.

## There are too many workers
```cause
title: {{workers}} workers share {{shards}} shards
likely if: has(line, 'num_workers')
at: here
edit: num_workers=\\d+ => num_workers={{shards}}
check: Count the files.
```
Use fewer workers. Here that is {{shards}}. The limit is {{limit}}.

## The cluster is a Windows one
```cause
only if: platform == "windows"
weight: 9
```
Use the other queue.
"""
ERRORS = ["ValueError: cannot split {{shards}} shards over {{workers}} workers"]
NOTE = read_note("note/shards", {"title": "Shards", "errors": ERRORS}, BODY)


def causes(error, line="load(data)", team=(NOTE,)):
    diagnosis = diagnose(gather_evidence(forum.traceback(error, line)), team)
    return [each.cause for each in shortlist(diagnosis)]


def test_a_note_without_headings_keeps_every_rule_of_its_block():
    body = "```cause\ntitle: Only {{shards}} shards\ncheck: Count them.\n```\nUse fewer workers."
    note = read_note("note/x", {"errors": ERRORS}, body)
    (cause,) = causes("ValueError: cannot split 2 shards over 4 workers", team=[note])
    assert (cause.title, cause.confidence, cause.check) == ("Only 2 shards", "low", "Count them.")


def test_a_proved_cause_stands_alone():
    (cause,) = causes("ValueError: cannot split 0 shards over 4 workers")
    assert (cause.confidence, cause.check) == ("high", None)
    assert cause.evidence == ["No shard was found"]


def test_open_causes_are_ordered_by_the_evidence_and_each_has_a_check():
    error = "ValueError: cannot split 2 shards over 4 workers"
    assert causes(error)[0].title == "The folder is not mounted"
    first, second = causes(error, "load(data, num_workers=4)")
    assert first.title == "4 workers share 2 shards"
    assert first.advice == "Use fewer workers. Here that is 2."
    assert first.change is None, "A paste alone gives no exact span."
    assert (first.location.file, first.location.line) == ("/home/ada/train.py", 31)
    assert {(each.confidence, bool(each.check)) for each in (first, second)} == {("low", True)}


def test_a_teams_note_outranks_a_builtin_one_and_keeps_its_braces():
    ours = read_note(
        "note/head", {"errors": [forum.SHAPES]}, "Set `head: {{ width }}` in the config."
    )
    (cause,) = causes(forum.SHAPES.replace("128", "96"), team=[ours])
    assert (cause.note, cause.confidence) == ("note/head", "high")
    assert cause.advice == "Set `head: {{ width }}` in the config."


@pytest.mark.parametrize("label", ["Cast error details: 3 is no Frob", "Call stack: frob, main"])
def test_a_label_in_a_message_is_no_remedy(label):
    assert causes(f"RuntimeError: The frob is wrong.\n{label}") == []


def test_a_remedy_that_the_message_states_is_a_cause():
    (cause,) = causes("RuntimeError: The pool of widgets is spent. Try increasing `pool_size`.")
    assert "Try increasing `pool_size`." in cause.advice
    assert causes("RuntimeError: Call to the widget failed. Please report a bug.") == []


@pytest.mark.parametrize("name", ["x; rm -rf ~", "$(id)", "[a](http://b)", "a\nb|c", "x' && y"])
def test_a_pasted_value_cannot_change_a_command(name):
    assert fill_text("Free it. Run `chmod 600 {{name}}`.", {"name": name}) == "Free it."


def test_a_code_block_with_an_unknown_value_goes_with_its_lead_in():
    assert fill_text("Resize it. Like this:\n\n```python\nf({{n}})\n```\n\nDone.", {}) == (
        "Resize it.\n\nDone."
    )


@pytest.mark.parametrize("rule", ["proved: 1", "proved if: 1 +", "weight: much", "at: a.b()", "hm"])
def test_a_mistake_in_a_note_is_named(rule):
    with pytest.raises(RagError, match="note/x has a mistake: in `"):
        read_note("note/x", {}, f"## A\n```cause\n{rule}\n```\nDo it.")


PIECES = [
    "## A\n",
    "```cause\n",
    "```\n",
    "say: {{",
    "}}",
    "let a: 1\n",
    "x",
    "\n",
    "Fails:\n",
    "\0",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_a_note_or_a_clear_mistake(body):
    try:
        note = read_note("note/x", {"errors": ERRORS}, body)
    except RagError as error:
        assert "\n" not in str(error)
    else:
        assert causes("ValueError: cannot split 1 shards over 2 workers", team=[note])


def test_a_cause_that_is_not_shown_stays_possible_until_a_fact_rules_it_out():
    def more(text):
        return more_causes(diagnose(gather_evidence(text), [NOTE]))

    error = "ValueError: cannot split 2 shards over 4 workers"
    assert more(error) == ["note/shards#the-cluster-is-a-windows-one"]
    assert more(forum.traceback(error)) == []
    assert more(error.replace("2", "0")) == []
