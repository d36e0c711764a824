import os

import pytest

from rag.core import cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_home", lambda: tmp_path)
    return tmp_path / "cache"


@pytest.fixture
def start(folder, tmp_path, monkeypatch):
    """What a start of that install gets, if it would make `value`."""
    monkeypatch.setattr(cache, "_install", cache._install.__wrapped__)

    def started(value, install="one"):
        (tmp_path / install).mkdir(exist_ok=True)
        monkeypatch.setattr(cache, "_PACKAGE", str(tmp_path / install))
        (tmp_path / install / "__pycache__").mkdir(exist_ok=True)
        (tmp_path / install / "__pycache__/a.pyc").write_text(str(value))
        if not (module := tmp_path / install / "deep/words.py").exists():
            module.parent.mkdir()
            module.write_text("old")
        return cache.cached("value", lambda: value)

    return started


def test_a_value_is_made_again_when_any_file_of_the_install_changes(start, tmp_path):
    assert [start(1), start(2)] == [1, 1]
    (tmp_path / "one/deep/words.py").write_text("new")
    os.utime(tmp_path / "one/deep/words.py", (1, 1))
    assert [start(3), start(4)] == [3, 3]


def test_two_installs_each_keep_their_own(start):
    assert [start(1, "one"), start(2, "two"), start(3, "one"), start(4, "two")] == [1, 2, 1, 2]


def test_a_file_that_is_cut_or_changed_anywhere_is_made_again(start, folder):
    start("words")
    (file,) = folder.iterdir()
    whole = file.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + b"\x07" + whole[at + 1 :]):
            file.write_bytes(damaged)
            assert start("words") == "words"
            assert [each.read_bytes() for each in folder.iterdir()] == [whole]


def test_old_files_and_drafts_do_not_pile_up(start, folder):
    folder.mkdir()
    for name in ("draft-0.value", "0-0.other"):
        (folder / name).touch()
    for install in "abcde":
        for file in folder.iterdir():
            os.utime(file, (0, file.stat().st_mtime - 10))
        start(install, install)
    assert len(list(folder.glob("*.value"))) == 3
    assert (folder / "0-0.other").exists()
    assert [start("new", install) for install in "cde"] == ["c", "d", "e"]


def test_a_cache_that_cannot_be_written_costs_nothing(start, folder):
    folder.write_text("a file in the folder's place")
    assert [start(1), start(2)] == [1, 2]
