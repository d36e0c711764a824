import signal
import subprocess
import threading

import pytest

from support.commands import RAG, assert_one_clear_line, rag
from support.forum_server import (
    FORBIDDEN,
    HANG_UP,
    dated_topic,
    no_outside_proxy,  # noqa: F401
    serving,
)
from support.github_server import TOKEN, Item, serving_github


def arguments(forum, folder):
    return "fetch", forum.url, "--out", str(folder), "--rate", "60000"


def test_fetch_build_and_lose_a_topic(tmp_path):
    dump, index = tmp_path / "dump", tmp_path / "index"
    with serving(map(dated_topic, (1, 2, 3))) as forum:
        key = {"RAG_DISCOURSE_API_KEY": forum.key}
        first = rag(*arguments(forum, dump), env=key)
        assert "3 new" in first.stdout
        assert first.stdout.endswith(f"rag build-index {dump}\n")
        assert "3 added" in rag("build-index", dump, "--index", index, "--strict").stdout
        del forum.topics[2]
        second = rag(*arguments(forum, dump), env=key)
    assert "2 unchanged, 1 removed" in second.stdout
    assert "1 removed" in rag("build-index", "--index", index).stdout
    assert (first.stderr + second.stderr).count("terms apply") == 1
    assert forum.key not in first.stdout + first.stderr
    files = [path for path in dump.rglob("*") if path.is_file()]
    assert not any(forum.key.encode() in path.read_bytes() for path in files)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_fetch_resumes(tmp_path, stop):
    reached, stopped = threading.Event(), threading.Event()

    def stall():
        reached.set()
        stopped.wait(60)
        return HANG_UP

    topics = [dated_topic(number, posts=25) for number in range(1, 6)]
    with serving(topics, faults={"/t/3/posts": [stall]}) as forum:
        with subprocess.Popen([*RAG, *arguments(forum, tmp_path)]) as process:
            assert reached.wait(60)
            process.send_signal(stop)
        stopped.set()
        forum.fetched()
        assert "3 new, 0 refreshed, 2 unchanged" in rag(*arguments(forum, tmp_path)).stdout
        assert forum.fetched() == [3, 2, 1]


@pytest.mark.parametrize(
    ("path", "notice"),
    [
        ("/site.json", "Listing categories..."),
        ("/latest.json", "Listing topics..."),
        ("/t/1.json", "Solved topics: 0%..."),
    ],
)
def test_a_wait_is_named_while_it_lasts(tmp_path, path, notice):
    heard, in_time = threading.Event(), []

    def stall():
        in_time.append(heard.wait(25))
        return FORBIDDEN

    with serving([dated_topic(1)], faults={path: [stall]}) as forum:
        command = [*RAG, *arguments(forum, tmp_path), "--category", "general"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            for line in process.stderr:
                if line.strip() == notice:
                    heard.set()
    assert in_time == [True]


@pytest.mark.parametrize(
    ("reply", "flags", "phrase"),
    [
        (FORBIDDEN, [], "RAG_DISCOURSE_API_KEY"),
        ((200, "<html>A blog</html>"), [], "did not answer as Discourse"),
        (HANG_UP, [], "Cannot reach"),
        (None, ["--since", "May"], "not a date"),
        (None, ["--since", "2024-01-01", "--until", "2023-01-01"], "earlier than --until"),
    ],
)
def test_a_failure_is_one_clear_line(tmp_path, reply, flags, phrase):
    with serving([], faults={"/": reply}) as forum:
        assert_one_clear_line(rag(*arguments(forum, tmp_path), *flags), phrase)
    assert not (tmp_path / "forum.json").exists()


def test_one_topic_is_counted_in_the_singular(tmp_path):
    with serving([dated_topic(1)]) as forum:
        assert f"1 topic in {tmp_path}" in rag(*arguments(forum, tmp_path)).stdout


def test_fetch_a_repository(tmp_path):
    with serving_github([Item(1), Item(2, "discussion")], TOKEN) as hub:
        finished = rag(*arguments(hub, tmp_path))
    assert "Threads   2 new" in finished.stdout
    stored = [path.read_text() for path in tmp_path.rglob("*") if path.is_file()]
    assert TOKEN not in "".join([finished.stdout, finished.stderr, *stored])
