import pytest

from rag import Assistant
from rag.rules.team.team_notes import own_folder

ERROR = "ValueError: cannot split 0 shards over 4 workers"
NOTE = """---
title: No shards
errors:
  - "ValueError: cannot split {{shards}} shards over {{workers}} workers"
---
Each worker needs a shard.

## Too many workers
```cause
proved if: 0 < shards < workers
```
Use fewer workers.

## Not mounted
```cause
proved if: shards == 0 and type == "ValueError"
```
Mount it:

```sh
mount /data
```
"""


@pytest.fixture
def ask(tmp_path, monkeypatch):
    monkeypatch.setenv("RAG_HOME", str(tmp_path))
    own_folder().mkdir()

    def run(text, encoding="utf-8"):
        (own_folder() / "shards.md").write_bytes(text.encode(encoding))
        causes = Assistant.open().ask(ERROR).causes
        return [(each.title, each.confidence, each.advice) for each in causes if each.note]

    return run


RIGHT = [("Not mounted", "high", "Mount it:\n\n```sh\nmount /data\n```")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_note_saved_on_windows_reads_the_same(ask, caplog, encoding):
    assert ask(NOTE.replace("\n", "\r\n"), encoding) == RIGHT
    assert caplog.messages == []


@pytest.mark.parametrize(
    "changes",
    [
        {"\n": " \n"},
        {"\n": "\t\n"},
        {"```cause": "```cause\xa0"},
        {"```": "~~~"},
        {"```": "````"},
        {"```cause": "``` Cause"},
        {"```cause\nproved": "  ```cause\n  proved", "\n```\nUse": "\n  ```\nUse"},
        {"## Not mounted": "##\tNot mounted ##"},
        {"## Not mounted": "Not mounted\n---"},
        {"## ": "### "},
        {"Use fewer workers.": "Use fewer:\n```sh\ntrain --workers 1```"},
        {"## Not mounted": "##\xa0Not\xa0mounted"},
        {"## Too many workers\n": "## Too many workers\n\nIt is common.\n\n"},
        {"proved if:": "Proved\tif :"},
        {"  - ": "\t-\t"},
        {' "': " “", '"\n': "”\n"},
        {"{{": "{{ ", "}}": " }}"},
    ],
    ids=ascii,
)
def test_a_note_reads_the_same_however_it_was_typed(ask, caplog, changes):
    text = NOTE
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    assert ask(text) == RIGHT
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("rule", "warning"),
    [
        (
            "likely if: shard",
            "is not a fact, a blank or a `let` name. Did you mean `shards`?",
        ),
        ("likely if: layer.input.shap", "`layer.input` has no field `shap`. Did you mean `shape`?"),
        ("likely if: [m for m in layers if m.in_feature]", "Did you mean `in_features`?"),
        ("likely if: first(tensors).dtyp", "Did you mean `dtype`?"),
        ("likely if: versions.trasformers < '4'", "Did you mean `transformers`?"),
        ("likely if: haz(log, 'a')", "There is no function `haz`. Did you mean `has`?"),
        ("likely if: has(log)", "`has(text, pattern)` cannot take 1 argument(s)."),
        ("likely if: has(log, r'a(')", "`a(` is not a valid pattern"),
        ("likely if: has(log, '\\ba')", "Write the pattern as r'...'."),
        ("likely if: line.code", "`line` is text, so it has no field `code`."),
        ("likely if: loader.length == '1'", "`loader.length` is a number, but `'1'` is text."),
        ("likely if: 'x' in stack", "`'x'` is text, but `stack` holds a record."),
        ("likely if: len(loader.length)", "`loader.length` is a number, where"),
        ("likely if: platform == 'mac'", "`platform` is never `mac`. Did you mean `macos`?"),
        ("show: {{if notebok}} In a notebook", "Did you mean `notebook`?"),
        ("at: line", "`line` is text, where a record is needed."),
        ("edit: ( => a", "`(` is not a valid pattern"),
    ],
)
def test_a_mistake_gets_one_warning_and_the_note_still_works(ask, caplog, rule, warning):
    text = NOTE.replace("proved if: shards ==", f"{rule}\nproved if: shards ==")
    assert ask(text) == ask(text) == RIGHT
    (message,) = caplog.messages
    assert message.startswith(f"{own_folder() / 'shards.md'}:16: ") and warning in message


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("errors:", "error:", ":3: `error` is not a field, so no error finds this note. Did you"),
        ("---\nEach", "Each", ":1: The front matter is not read."),
        ("proved if: 0", "prooved if: 0", ":10: The note is skipped: in `prooved if: 0 < shards"),
        ("## Not mounted\n", "", ":15: This `cause` block is not read."),
    ],
)
def test_a_note_that_cannot_be_read_whole_says_why_and_is_not_sure(ask, caplog, old, new, warning):
    assert "high" not in [confidence for _, confidence, _ in ask(NOTE.replace(old, new))]
    (message,) = caplog.messages
    assert f"shards.md{warning}" in message


@pytest.mark.parametrize("name", ["SHARDS.MD", "shards.markdown"])
def test_any_markdown_suffix_is_read(ask, name):
    (own_folder() / name).write_text(NOTE)
    assert ask("Another note.") == RIGHT


def test_a_missing_folder_is_named_once(ask, caplog, tmp_path):
    (tmp_path / "config.toml").write_text('notes = ["runbooks"]\n')
    assert ask(NOTE) == ask(NOTE) == RIGHT
    (message,) = caplog.messages
    assert f"no notes folder {tmp_path / 'runbooks'}" in message
