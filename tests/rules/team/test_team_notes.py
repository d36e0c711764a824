import shutil

import pytest

from rag import Assistant
from support import forum
from support.indexes import build

FAQ = """# Cluster FAQ

## Why is my job pending?

The queue is full at night. Use the `short` partition.

## Scratch is full

```
# from the log
OSError: [Errno 122] Disk quota exceeded
```

### Fix

Run `purge`.
"""
RUNBOOK = "# Mounts\n\n## Symptom\n\nOSError: stale handle\n\n## Fix\n\nRemount.\n"


@pytest.fixture(scope="module")
def assistant(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    (folder / "notes").mkdir()
    for name, text in {
        "faq": FAQ,
        "mounts": RUNBOOK,
        "head": f"---\nerrors:\n  - {forum.SHAPES}\n---\nSet `width` in the config.\n",
        "broken": "---\nerrors: Oops\n---\n## A\n```cause\nproved if: 1 +\n```\nDo it.\n",
    }.items():
        (folder / "notes" / f"{name}.md").write_text(text)
    build(folder / "index", folder / "notes")
    shutil.rmtree(folder / "notes")
    return Assistant.open(folder / "index")


def test_an_indexed_note_with_errors_outranks_the_builtin_one(assistant):
    answer = assistant.ask(forum.traceback(forum.SHAPES.replace("64", "32")))
    assert [(each.note, each.confidence) for each in answer.causes] == [("note/head", "high")]
    assert answer.results[0].id == "note/head"


def test_a_faq_is_matched_by_section_and_keeps_its_id(assistant):
    (cause,) = assistant.ask("OSError: [Errno 122] Disk quota exceeded: 'a'").causes
    assert (cause.note, cause.title) == ("note/faq#scratch-is-full", "Scratch is full")
    assert "purge" in cause.advice and "partition" not in cause.advice
    assert "partition" not in assistant.thread(cause.note).posts[0].text
    assert all(word in assistant.thread("note/faq").fix.text for word in ("purge", "partition"))


def test_a_runbook_on_one_problem_stays_whole(assistant):
    assert assistant.ask("OSError: stale handle").results[0].id == "note/mounts"
