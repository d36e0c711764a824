import os

import pytest

from rag.core import cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_home", lambda: tmp_path)
    return tmp_path / "cache"


def test_a_value_is_made_again_only_when_its_file_changes(folder, tmp_path):
    file, made = tmp_path / "note.md", []

    def text():
        def make():
            made.append(file.read_text())
            return made[-1]

        return cache.cached("text", cache.stamps([file]), make)

    file.write_text("one")
    assert [text(), text()] == ["one", "one"]
    file.write_text("two")
    os.utime(file, (1, 1))
    assert [text(), text()] == ["two", "two"]
    assert made == ["one", "two"]
    assert [path.name for path in folder.iterdir()] == ["text"]


def test_a_file_cut_anywhere_is_made_again(folder):
    value = {"words": [(1, "note")]}
    cache.write("file", "source", value)
    whole = (folder / "file").read_bytes()
    for length in range(len(whole)):
        (folder / "file").write_bytes(whole[:length])
        assert cache.read("file", "source") is None
    assert cache.cached("file", "source", lambda: value) == value == cache.read("file", "source")


def test_a_cache_that_cannot_be_written_costs_nothing(folder):
    folder.write_text("a file in the folder's place")
    assert cache.cached("file", None, lambda: 1) == 1
