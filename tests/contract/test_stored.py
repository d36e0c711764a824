"""What users stored with each release, made by that release's own code, opens whole today.

That code runs on today's environment, so a dependency that only it needs goes in the dev extra.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from rag import Assistant, RagError
from support import forum
from support.commands import rag
from support.discourse import HOST, paragraph, post, topic, write_dump
from support.forum_server import dated_topic, serving
from support.github_server import Item, serving_github

FIRST, LATEST = "d186d4a", "24b166a"
CUT_OFF = "2023-01-01"
NOTE = """\
---
title: The scratch disk is full
url: https://wiki.example.org/scratch
author: Zoë
date: 2022-05-06
tags: [cluster, disk]
---
```
OSError: [Errno 122] Disk quota exceeded: '/scratch/checkpoints'
```

Delete old checkpoints with `scratch-clean`, and keep only the last three.
"""
# Each question, and the thread that answers it.
QUESTIONS = {
    forum.traceback(forum.SHAPES): f"{HOST}/1",
    "How do I freeze the backbone?": f"{HOST}/3",
    "OSError: [Errno 122] Disk quota exceeded: '/scratch/run7'": "note/scratch",
}
SHOW = """
import json, sys, rag
assistant = rag.Assistant.open(sys.argv[1])
ids = [result.id for result in assistant.ask("everything", 50, "any").results]
print(json.dumps([rag.__file__, [assistant.thread(each).to_dict() for each in ids]]))
"""


def topics():
    late = {"created_at": "2024-02-02T10:00:00.000Z"}
    replies = [paragraph("Seed every worker."), post(paragraph("It is the default now."), **late)]
    return [
        *forum.topics(),
        topic(5, "Same crops in every epoch", [paragraph("Why — 为什么?"), *replies], accepted=2),
        topic(6, "Asked after the cut-off", **late),
    ]


def checked_out(commit, folder):
    """Runs Python on the release's source, with a home of its own."""
    archive = ["git", "-C", Path(__file__).parents[2], "archive", commit, "rag"]
    try:
        tar = subprocess.run(archive, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"Commit {commit} is not in this checkout. Fetch the whole git history.")
    subprocess.run(["tar", "-x", "-C", folder], input=tar, check=True)

    def python(*arguments):
        env = os.environ | {"PYTHONPATH": str(folder), "RAG_HOME": str(folder / "home")}
        command = [sys.executable, *map(str, arguments)]
        finished = subprocess.run(
            command, input="", cwd=folder, env=env, capture_output=True, text=True
        )
        assert finished.returncode == 0, finished.stderr
        return finished.stdout

    return SimpleNamespace(python=python, folder=folder)


@pytest.fixture
def latest(tmp_path):
    return checked_out(LATEST, tmp_path)


@pytest.fixture(scope="module", params=[FIRST, LATEST])
def stored(request, tmp_path_factory):
    """An index whose sources are gone, and a fetched folder whose forum is still up."""
    released = checked_out(request.param, tmp_path_factory.mktemp("release"))
    root = tmp_path_factory.mktemp("stored")
    index, fetched, sources = root / "index", root / "fetched", root / "sources"
    remote = [dated_topic(11), dated_topic(12, posts=25), dated_topic(13, solved=False)]
    with pytest.MonkeyPatch.context() as patch, serving(remote, folder="/community") as site:
        patch.setenv("no_proxy", "127.0.0.1")
        fetch = ["fetch", site.url, "--all", "--rate", 60_000, "--out"]
        released.python("-m", "rag", *fetch, fetched)
        shutil.copytree(fetched, sources / "fetched")
        write_dump(sources / "dump.jsonl.gz", topics())
        (sources / "notes").mkdir()
        (sources / "notes" / "scratch.md").write_text(NOTE, encoding="utf-8")
        build = ["build-index", *sorted(sources.iterdir()), "--index", index, "--until", CUT_OFF]
        released.python("-m", "rag", *build)
        source_file, threads = json.loads(released.python("-c", SHOW, index))
        assert Path(source_file).is_relative_to(released.folder.resolve())
        assert len(threads) == 9
        info = json.loads(released.python("-m", "rag", "info", "--json", "--index", index))
        shutil.rmtree(sources)
        yield SimpleNamespace(
            index=index, fetched=fetched, site=site, fetch=fetch, threads=threads, info=info
        )


@pytest.fixture
def index(stored, tmp_path):
    return shutil.copytree(stored.index, tmp_path / "index")


def succeeds(*arguments):
    finished = rag(*arguments)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def described(index):
    return json.loads(succeeds("info", "--check", "--json", "--index", index))["index"]


def assert_same_thread(now, then):
    """Cleaning may come to lay a post out differently, but not to lose its words."""
    for name in ("title", "url", "kind", "status", "created_at", "license"):
        assert now[name] == then[name]
    assert (now["fix"] or {}).get("url") == (then["fix"] or {}).get("url")
    for new, old in zip(now["posts"], then["posts"], strict=True):
        assert all(new[name] == old[name] for name in ("url", "author", "created_at"))
        assert set(re.findall(r"\w+", new["text"])) >= set(re.findall(r"\w+", old["text"]))


def assert_whole(index, threads):
    assistant = Assistant.open(index)
    for then in threads:
        assert_same_thread(assistant.thread(then["id"]).to_dict(), then)
        assert_same_thread(assistant.thread(then["url"]).to_dict(), then)
    assert len(assistant.ask("everything", 50, "any").results) == len(threads)
    return assistant


def assert_answers(assistant):
    for question, thread_id in QUESTIONS.items():
        assert assistant.ask(question).results[0].id == thread_id


def test_the_commands_open_the_index(stored, index):
    now, then = described(index), stored.info["index"]
    for name in ("model", "model_revision", "embed", "until"):
        assert now[name] == then[name]
    assert now["counts"]["threads"] == 9
    held = [(source["path"], source["threads"], False) for source in then["sources"]]
    assert [(each["path"], each["threads"], each["found"]) for each in now["sources"]] == held

    answer = json.loads(succeeds("ask", forum.SHAPES, "--json", "--index", index))
    best = answer["results"][0]
    assert (best["confidence"], best["id"]) == ("high", f"{HOST}/1")
    assert not described(index)["stale"]
    note = json.loads(succeeds("show", "note/scratch", "--json", "--index", index))
    assert (note["title"], note["fix"]["author"]) == ("The scratch disk is full", "Zoë")
    assert_answers(assert_whole(index, stored.threads))


def test_everything_can_be_derived_again_without_the_sources(stored, index):
    manifest = json.loads((index / "manifest.json").read_text())
    (index / "manifest.json").write_text(json.dumps(manifest | {"derived_version": 0}))
    assert_answers(assert_whole(index, stored.threads))
    assert json.loads((index / "manifest.json").read_text())["derived_version"] > 0


def test_building_again_loses_nothing(stored, index):
    succeeds("build-index", "--index", index)
    assistant = assert_whole(index, stored.threads)
    assert_answers(assistant)
    with pytest.raises(RagError):
        assistant.thread(f"{HOST}/6")

    succeeds("build-index", "--index", index, "--until", "none")
    assistant = Assistant.open(index)
    assert assistant.thread(f"{HOST}/6").title == "Asked after the cut-off"
    assert assistant.thread(f"{HOST}/5").posts[2].text == "It is the default now."


def test_fetching_again_finds_everything_unchanged(stored, tmp_path):
    def files(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.json")}

    fetched = shutil.copytree(stored.fetched, tmp_path / "fetched")
    stored.site.fetched()
    assert "0 new, 0 refreshed, 3 unchanged, 0 removed" in succeeds(*stored.fetch, fetched)
    assert stored.site.fetched() == []
    assert files(fetched) == files(stored.fetched)


def test_the_fetched_folder_builds_a_new_index(stored, tmp_path):
    succeeds("build-index", stored.fetched, "--strict", "--index", tmp_path / "new")
    assistant = Assistant.open(tmp_path / "new")
    fetched = [then for then in stored.threads if then["url"].startswith(stored.site.url)]
    assert len(fetched) == 3
    for then in fetched:
        assert_same_thread(assistant.thread(then["url"]).to_dict(), then)


def test_reading_the_fetched_folder_again_keeps_the_ids_and_doubles_no_thread(stored, index):
    succeeds("build-index", stored.fetched, "--strict", "--index", index)
    assert_whole(index, stored.threads)


def test_a_fetched_repository_is_unchanged_and_builds_an_index(latest, tmp_path):
    dump = tmp_path / "dump"
    with serving_github([Item(1), Item(2)]) as hub:
        latest.python("-m", "rag", "fetch", hub.url, "--out", dump)
        assert json.loads((dump / "repository.json").read_text())["rag_github_dump"] == 1
        assert "0 new, 0 refreshed" in succeeds("fetch", hub.url, "--out", dump)
    succeeds("build-index", dump, "--strict", "--index", tmp_path / "new")
    assert described(tmp_path / "new")["counts"]["threads"] == 2


def test_a_remembered_fix_and_a_teams_note_are_still_the_cause(latest, tmp_path, monkeypatch):
    error, fix = "RuntimeError: shard 7 of the corpus is locked", "Run `unlock-shards` first."
    latest.python("-m", "rag", "remember", "--fix", fix, error)
    (tmp_path / "home/notes/quota.md").write_text(
        '---\nerrors:\n  - "OSError: the bucket {{bucket}} is over its quota"\n---\n'
        "## The bucket is full\n```cause\ntitle: {{bucket}} is full\n```\nPurge {{bucket}}.\n"
    )
    monkeypatch.setenv("RAG_HOME", str(tmp_path / "home"))
    for text, advice in ((error, fix), ("OSError: the bucket b7 is over its quota", "Purge b7.")):
        (then,) = json.loads(latest.python("-m", "rag", "ask", "--json", text))["causes"]
        (now,) = Assistant.open().ask(text).causes
        assert (now.title, now.note) == (then["title"], then["note"])
        assert (now.advice, now.confidence, now.origin) == (advice, then["confidence"], "team")


def test_a_config_with_every_key(latest, tmp_path):
    write_dump(tmp_path / "dump.json", forum.topics())
    (tmp_path / "runbooks").mkdir()
    config = tmp_path / "rag.toml"
    config.write_text(
        """
        index = "built"
        sources = ["dump.json"]
        notes = ["runbooks"]
        base_url = "https://other.example.org"
        tags = ["pytorch"]
        model = "sentence-transformers/all-MiniLM-L6-v2"
        query_prefix = ""
        passage_prefix = ""
        device = "cpu"
        backend = "onnx"
        embed = "all"
        k = 1
        status = "any"
        inspect = true
        online = false
        remotes = [{ url = "https://forum.example.org", limit = 5, rate = 9, all = true }]
        llm = "none"
        llm_url = "http://127.0.0.1:1/v1"
        llm_url_gets_paste = true
        """
    )
    latest.python("-m", "rag", "build-index", "--config", config)
    succeeds("build-index", "--config", config)
    assert described(tmp_path / "built")["embed"] == "all"
    (best,) = json.loads(succeeds("ask", forum.MEMORY, "--json", "--config", config))["results"]
    assert (best["id"], best["status"]) == ("other.example.org/4", "unresolved")
