import pytest

from rag.evidence.failure import gather_evidence
from rag.evidence.program import Program
from rag.evidence.source_files import Access, read_sources
from rag.probe.stack import is_user_file


def write(file, text="go()\n"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def error_in(files, access):
    frames = "".join(f'  File "{file}", line 1, in f\n    {file.read_text()}' for file in files)
    text = f"Traceback (most recent call last):\n{frames}ValueError: no good"
    return gather_evidence(text, access).paste.error


@pytest.mark.parametrize("target", ["deps", "."])
def test_what_an_installer_lists_is_not_the_users(tmp_path, target):
    own = write(tmp_path / "models/net.py", "mine()\n")
    theirs = write(tmp_path / target / "acme/layers.py")
    write(tmp_path / target / "acme-1.0.dist-info/RECORD", "acme/layers.py,sha256=x,5\r\n")
    error = error_in([own, theirs], Access())
    assert [frame.module for frame in error.frames] == [None, "acme.layers"]
    assert error.failing_line == "mine()"
    assert (is_user_file(str(own)), is_user_file(str(theirs))) == (True, False)
    assert error_in([own, theirs], Access(tmp_path / "models")).failing_line == "go()"


def test_an_editable_checkout_of_a_library_is_the_users(tmp_path):
    file = write(tmp_path / "src/transformers/modeling_utils.py")
    assert error_in([file], Access()).failing_line is None
    write(tmp_path / "pyproject.toml", "")
    assert error_in([file], Access()).failing_line == "go()"
    assert is_user_file(str(file))


def test_a_models_downloaded_code_is_no_place_for_an_edit(tmp_path):
    own = write(tmp_path / "train.py", "model(x)\n")
    cached = write(tmp_path / "modules/transformers_modules/acme/net.py", "x.view(-1)\n")
    frames = error_in([own, cached], Access()).frames
    sources = read_sources(frames, [str(cached)], Access())
    assert list(sources) == [str(own)]
    assert [place["file"] for place in Program(frames, "", sources).places()] == [str(own)]
