import shutil
from datetime import date

import pytest

from rag import Assistant
from rag.rules.team.remembering import save_note, wording_of
from rag.rules.team.team_notes import own_folder
from rag.tracebacks import parse
from support import forum
from support.indexes import build

MISSING = "FileNotFoundError: [Errno 2] No such file or directory: '{}'"
TIMEOUT = "TimeoutError: the store timed out after {}s while connecting to ({}, {})"
WATCHDOG = "RuntimeError: [Rank {}] Watchdog caught collective operation timeout: ran for {} ms"
REFUSED = "OSError: the store refused {} at {} for {}"


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("RAG_HOME", str(tmp_path))


def remember(error, fix="Ours.", folder=None):
    save_note(wording_of(parse(error).error), fix, folder)


def write(title, wording):
    own_folder().mkdir()
    (own_folder() / "a.md").write_text(f'---\ntitle: "{title}"\nerrors: ["{wording}"]\n---\nOurs.')


def causes(error):
    return Assistant.open().ask(error).causes


def is_sure(error):
    first = causes(error)[0]
    assert first.advice == "Ours."
    return first.confidence == "high"


@pytest.mark.parametrize(
    ("saved", "asked"),
    [
        (MISSING.format("/data/a.csv"), MISSING.format("/data/b.csv")),
        (MISSING.format("/data/a"), MISSING.format("/data/a/b.csv")),
        (MISSING.format("/data/a/b.csv"), MISSING.format("/data/a")),
        (MISSING.format("/home/ada/a.csv"), MISSING.format("/home/ada/b.csv")),
        ("OSError: cannot map the shard /data/a", "OSError: cannot map the shard /data/a.old"),
        ("KeyError: 'shard'", "KeyError: 'shard.x'"),
        ("KeyError: 'shard'", "KeyError: 'shard id'"),
        ("KeyError: 'shard'", "KeyError: 'Shard'"),
        ("KeyError: 3", "KeyError: 5"),
        (TIMEOUT.format(9, "10.0.0.5", 1), TIMEOUT.format(9, "10.0.0.9", 1)),
        (WATCHDOG.format(3, 600), WATCHDOG.format(7, 600)),
        ("OSError: no reply from http://a.example/", "OSError: no reply from http://b.example/"),
    ],
)
def test_a_note_on_other_names_is_not_sure(saved, asked):
    remember(saved)
    assert is_sure(saved)
    assert not is_sure(asked)


@pytest.mark.parametrize(
    ("saved", "asked"),
    [
        (forum.SHAPES, forum.SHAPES.replace("64", "32")),
        (TIMEOUT.format(9, "10.0.0.5", 1), TIMEOUT.format(60, "10.0.0.5", 29500)),
        (WATCHDOG.format(3, 600), WATCHDOG.format(3, 612)),
        (MISSING.format("/home/ada/a.csv"), MISSING.format("/Users/bo/a.csv")),
        (MISSING.format("/home/ada"), MISSING.format("/home/bo")),
        ("OSError: bad '[2, 3]' at 0x7f01: 2.5 GiB", "OSError: bad '[4, 5]' at 0x7fa2: 12 MiB"),
        ("OSError: denied for https://h.example/a?t=1&sig=a1",) * 2,
    ],
)
def test_sizes_addresses_and_homes_may_differ(saved, asked):
    remember(saved)
    assert is_sure(asked)


def test_a_note_in_doubt_says_why_and_leaves_room_for_the_builtin_cause():
    error = "RuntimeError: PytorchStreamReader failed reading zip archive: failed finding "
    error += "central directory in '{}'"
    for name in "abc":
        remember(error.format(f"/ckpt/{name}.pt"))
    first, second, *_ = causes(error.format("/ckpt/z.pt"))
    assert first.confidence == "low" and second.note.startswith("builtin/")
    assert all(each in first.evidence[0] for each in (str(date.today()), "/ckpt/c.pt", "/z.pt"))


def test_the_note_that_agrees_leads_a_newer_one_of_the_same_name(tmp_path):
    remember(MISSING.format("/data/a1"))
    remember(MISSING.format("/data/a2"), "Theirs.", tmp_path / "shared")
    assert is_sure(MISSING.format("/data/a1"))


@pytest.mark.parametrize(
    "wording",
    [
        "No such file or directory: '/scratch/{{_}}'",
        "No such file or directory: '/scratch/",
        "no such file or directory",
    ],
)
def test_a_wording_written_by_hand_is_sure(wording):
    write("Scratch is purged", wording)
    assert is_sure(MISSING.format("/scratch/a.csv"))


def test_a_note_with_the_earlier_placeholders_is_sure():
    wording = REFUSED.format("REDACTED", "ssh://REDACTED@b.example/w.bin", "~/runs/a")
    write(wording, wording)
    for folder in ("/home/bo", "/home/shared", "/root"):
        url = "ssh://git@b.example/w.bin"
        assert is_sure(REFUSED.format("hf_" + "zZ9" * 11, url, f"{folder}/runs/a"))


def test_an_empty_entry_of_a_shared_folder_is_not_the_working_folder(tmp_path, monkeypatch):
    remember("KeyError: 'shard'", folder=tmp_path / "work")
    (entry,) = (own_folder() / ".shared").iterdir()
    entry.write_text("")
    monkeypatch.chdir(tmp_path / "work")
    assert all(each.advice != "Ours." for each in causes("KeyError: 'shard'"))


def test_an_indexed_note_on_another_path_is_not_sure_either(tmp_path):
    for name in "ab":
        remember(MISSING.format(f"/data/{name}.csv"), folder=tmp_path / "team")
    build(tmp_path / "index", tmp_path / "team")
    shutil.rmtree(own_folder())
    assert is_sure(MISSING.format("/data/a.csv"))
    assert not is_sure(MISSING.format("/data/c.csv"))
