import importlib
import os
import pkgutil
import re

import pytest

from rag.core import cache, patterns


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


def test_every_kept_pattern_is_the_one_that_re_compiles(folder, monkeypatch):
    monkeypatch.setattr(patterns, "_new", {})
    monkeypatch.setattr(patterns, "_stored", dict)
    packages = [f"rag.{name}" for name in ("core", "tracebacks", "rules", "evidence")]
    sources = {
        (value._source, value._flags)
        for package in map(importlib.import_module, packages)
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
        for value in vars(importlib.import_module(module.name)).values()
        if isinstance(value, patterns._LazyPattern)
    }
    assert len(sources) > 100
    for source in sources:
        patterns._compiled.__wrapped__(*source)
    patterns.keep_compiled()

    stored = cache.read("patterns", None)
    assert set(stored) == sources
    monkeypatch.setattr(patterns, "_stored", lambda: stored)
    for source in sources:
        kept, compiled = patterns._compiled.__wrapped__(*source), re.compile(*source)
        # Patterns are equal if their flags and their compiled code are.
        assert (kept, kept.groupindex) == (compiled, compiled.groupindex)
        assert kept is not compiled
