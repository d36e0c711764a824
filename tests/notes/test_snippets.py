"""The built-in notes have the agreed shape, and their snippets do what they claim on real torch."""

import re
from pathlib import Path

import pytest
import yaml

import rag

NOTES = sorted((Path(rag.__file__).parent / "notes").glob("*.md"))
SNIPPET = re.compile(r"^(Fails|Fixed):\n```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
MAX_SHOWN_LINES = 25


def read(path):
    before, front_matter, body = path.read_text(encoding="utf-8").split("---\n", 2)
    assert before == ""
    return yaml.safe_load(front_matter), body


def snippets(path):
    return dict(SNIPPET.findall(read(path)[1]))


def run(code):
    exec(code, {"__name__": "__main__"})


def as_printed(error):
    kind = type(error)
    module = "" if kind.__module__ == "builtins" else f"{kind.__module__}."
    return f"{module}{kind.__name__}: {error}"


def wording(message):
    """The message on one line, without colour codes and with its numbers masked."""
    plain = re.sub(r"\x1b\[[\d;]*m", "", message)
    return re.sub(r"\d+", "N", " ".join(plain.split()))


REPRODUCED = [path for path in NOTES if read(path)[0]["reproduced"]]


@pytest.fixture
def _sandbox(tmp_path, monkeypatch):
    import torch

    monkeypatch.chdir(tmp_path)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def test_the_notes_are_found():
    assert len(NOTES) >= 50
    assert len(REPRODUCED) >= 30


def test_no_error_belongs_to_two_notes():
    owners = {}
    for path in NOTES:
        for error in read(path)[0]["errors"]:
            assert owners.setdefault(wording(error), path.stem) == path.stem, error


@pytest.mark.parametrize("path", NOTES, ids=lambda path: path.stem)
def test_shape(path):
    header, body = read(path)
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", path.stem)
    assert set(header) == {"title", "errors", "reproduced"}
    assert isinstance(header["reproduced"], bool)
    assert isinstance(header["errors"], list) and header["errors"]
    for line in [header["title"], *header["errors"]]:
        assert isinstance(line, str) and line.strip() and "\n" not in line

    assert not re.search(r"https?://|www\.|\]\(", path.read_text(encoding="utf-8"))
    assert not re.search(r"^#", SNIPPET.sub("", body), re.MULTILINE)
    shown = [line for line in body.splitlines() if line and not line.startswith("```")]
    assert len(shown) <= MAX_SHOWN_LINES

    labels = [label for label, _ in SNIPPET.findall(body)]
    if header["reproduced"]:
        assert labels == ["Fails", "Fixed"]
        assert "Not reproduced" not in body
    else:
        assert labels == []
        assert re.fullmatch(r"Not reproduced: .+\.", shown[-1])


@pytest.mark.usefixtures("_sandbox")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", REPRODUCED, ids=lambda path: path.stem)
def test_failing_snippet_raises_the_first_listed_error(path):
    code, listed = snippets(path)["Fails"], read(path)[0]["errors"][0]
    with pytest.raises(Exception) as raised:
        run(code)
    # A note may leave out the advice that follows a long message.
    assert wording(as_printed(raised.value)).startswith(wording(listed))


@pytest.mark.usefixtures("_sandbox")
@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("path", REPRODUCED, ids=lambda path: path.stem)
def test_fixed_snippet_runs_without_a_warning(path):
    run(snippets(path)["Fixed"])
