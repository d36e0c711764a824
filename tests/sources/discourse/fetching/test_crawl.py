import json
import os

import pytest

from rag.core.threads import Thread
from rag.errors import RagError
from rag.sources.discourse.fetching.client import KEY_VARIABLE, ForumClient
from rag.sources.discourse.fetching.crawl import fetch
from rag.sources.discourse.fetching.dump import ForumDump
from rag.sources.discourse.topic import is_topic
from rag.sources.fetch import Selection
from rag.sources.files import find_files
from rag.sources.json_records import read_records
from rag.sources.reader import read_source
from support.forum_server import (
    FORBIDDEN,
    NOT_FOUND,
    dated_topic,
    no_outside_proxy,  # noqa: F401
    serving,
)

CATEGORIES = {1: ("general", None), 2: ("vision", None), 3: ("video", 2), 4: ("muted", None)}


def run(forum, folder, **selection):
    return fetch(ForumClient(forum.url, clock=forum.clock), folder, Selection(**selection))


def read(folder, base_url=None):
    return [item for _, item in read_source(str(folder), find_files(str(folder)), base_url)]


def stored(folder):
    return sorted(int(thread.id.rpartition("/")[2]) for thread in read(folder))


def odd_ones_solved(count):
    return [dated_topic(number, solved=number % 2) for number in range(1, count + 1)]


def test_solved_topics_come_first_and_newest_first(tmp_path):
    with serving(odd_ones_solved(10), largest_page=2) as forum:
        run(forum, tmp_path, limit=3)
        assert forum.fetched() == [9, 7, 5]
        run(forum, tmp_path)
        assert forum.fetched() == [3, 1]
        run(forum, tmp_path, everything=True, limit=7)
        assert forum.fetched() == [10, 8]
        report = run(forum, tmp_path, everything=True)
        assert forum.fetched() == [6, 4, 2]
        assert (report.new, report.unchanged, report.stored) == (3, 7, 10)
        run(forum, tmp_path, limit=2)
        assert forum.fetched() == []
    assert stored(tmp_path) == list(range(1, 11))


@pytest.mark.parametrize("solved_plugin", [False, True])
def test_a_forum_without_solved_topics_gives_all_it_has(tmp_path, solved_plugin):
    topics = [dated_topic(number, solved=False) for number in range(1, 6)]
    with serving(topics, solved_plugin=solved_plugin, largest_page=2) as forum:
        run(forum, tmp_path)
    assert stored(tmp_path) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("mega_from", [10_000, 30])
def test_threads_are_whole_and_link_into_the_subfolder(tmp_path, mega_from):
    with serving([dated_topic(1, posts=65)], folder="/forum", mega_from=mega_from) as forum:
        run(forum, tmp_path)
    (thread,) = read(tmp_path)
    assert [post.number for post in thread.posts] == list(range(1, 66))
    assert thread.posts[-1].accepted
    assert thread.posts[-1].url == f"{forum.url}/t/question-1/1/65"
    assert "suggested_topics" not in (tmp_path / "topics/0000/1.json").read_text()


@pytest.mark.parametrize("sitemap", [True, False])
def test_all_reaches_past_the_page_cap_and_into_muted_categories(tmp_path, sitemap):
    topics = [dated_topic(n, solved=n > 1, category_id=(1, 2, 4)[n % 3]) for n in range(1, 22)]
    habits = {"largest_page": 2, "last_page": 1, "categories": CATEGORIES, "muted": (4,)}
    with serving(topics, sitemap=sitemap, **habits) as forum:
        run(forum, tmp_path, everything=True)
        assert sorted(forum.fetched()) == list(range(1, 22))
        run(forum, tmp_path, everything=True)
        assert forum.fetched() == []


def test_the_sitemap_reaches_what_no_list_can(tmp_path):
    with serving(odd_ones_solved(20), largest_page=2, last_page=1) as forum:
        run(forum, tmp_path, everything=True)
    assert stored(tmp_path) == list(range(1, 21))


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({"categories": ["vision"]}, [7, 5, 4, 2, 1]),
        ({"categories": ["3", "General"], "limit": 3}, [6, 5, 3]),
        ({"since": "2020-01-04", "until": "2020-01-07", "everything": True}, [5, 4, 3]),
    ],
)
def test_filters(tmp_path, selection, expected):
    topics = [dated_topic(number, category_id=number % 3 + 1) for number in range(1, 8)]
    with serving(topics, categories=CATEGORIES, largest_page=2) as forum:
        run(forum, tmp_path, **selection)
        assert forum.fetched() == expected
        run(forum, tmp_path)
        forum.fetched()
        run(forum, tmp_path, **selection)
        assert forum.fetched() == []
        with pytest.raises(RagError, match="Choose from: general, muted, video, vision"):
            run(forum, tmp_path, categories=["audio"])
    assert len(stored(tmp_path)) == 7


def test_a_later_run_fetches_only_what_changed(tmp_path):
    with serving(odd_ones_solved(11)) as forum:
        run(forum, tmp_path)
        forum.fetched()
        forum.topics[1] = dated_topic(1, posts=3)
        forum.topics[2] = dated_topic(2, solved=True)
        forum.topics[3] = dated_topic(3, solved=False)
        forum.topics[5]["visible"] = False
        (tmp_path / "topics/0000/7.json").unlink()
        report = run(forum, tmp_path)
        assert sorted(forum.fetched()) == [1, 2, 3, 5, 7]
        assert (report.new, report.refreshed, report.unchanged) == (2, 3, 2)
        run(forum, tmp_path)
        assert forum.fetched() == []
    unsolved = [t.title for t in read(tmp_path) if not any(post.accepted for post in t.posts)]
    assert unsolved == ["Question 3"]


def test_old_copies_are_fetched_again_to_catch_silent_changes(tmp_path):
    with serving(odd_ones_solved(4)) as forum:
        run(forum, tmp_path, everything=True)
        forum.topics[1]["post_stream"]["posts"][1]["cooked"] = "<p>Edited.</p>"
        del forum.topics[2]
        forum.clock.sleep(31 * 86400)
        report = run(forum, tmp_path)
        assert (report.refreshed, report.unchanged, report.removed) == (3, 0, 1)
        assert run(forum, tmp_path, everything=True).refreshed == 0
    assert read(tmp_path)[0].posts[1].body == "<p>Edited.</p>"


@pytest.mark.parametrize(
    "reply", [NOT_FOUND, FORBIDDEN, (410, ""), (301, "", {"Location": "/t/1.json"})]
)
def test_a_gone_topic_loses_its_file(tmp_path, reply):
    with serving(odd_ones_solved(5)) as forum:
        run(forum, tmp_path)
        del forum.topics[3]
        forum.faults["/t/3.json"] = reply
        assert run(forum, tmp_path).removed == 1
    assert stored(tmp_path) == [1, 5]


@pytest.mark.parametrize("where", ["/", "/t/"])
@pytest.mark.parametrize(
    "reply",
    [
        NOT_FOUND,
        FORBIDDEN,
        (403, "<html>Blocked</html>"),
        (200, "<html>Log in</html>"),
        (302, "", {"Location": "/t/login"}),
        (503, "Down"),
    ],
)
def test_a_blanket_refusal_stops_the_run_and_removes_nothing(tmp_path, where, reply):
    with serving([dated_topic(number) for number in range(1, 7)]) as forum:
        run(forum, tmp_path)
        forum.topics = {1: forum.topics[1]}
        forum.faults[where] = reply
        with pytest.raises(RagError):
            run(forum, tmp_path)
    assert stored(tmp_path) == [1, 2, 3, 4, 5, 6]


def test_a_refused_first_run_stops_early(tmp_path):
    with serving(map(dated_topic, range(1, 50)), faults={"/t/": FORBIDDEN}) as forum:
        with pytest.raises(RagError, match="refuses every topic"):
            run(forum, tmp_path)
        assert len(forum.fetched()) < 15


def test_too_many_gone_topics_are_not_trusted(tmp_path):
    with serving(map(dated_topic, range(1, 30))) as forum:
        run(forum, tmp_path)
        forum.topics = {1: forum.topics[1]}
        assert run(forum, tmp_path).removed == 0
    assert len(stored(tmp_path)) == 29


def test_a_run_without_the_key_keeps_private_topics(tmp_path, monkeypatch):
    with serving([dated_topic(1), dated_topic(2, category_id=2)], private=(2,)) as forum:
        monkeypatch.setenv(KEY_VARIABLE, forum.key)
        run(forum, tmp_path)
        monkeypatch.delenv(KEY_VARIABLE)
        run(forum, tmp_path)
    assert stored(tmp_path) == [1, 2]


def test_a_failing_topic_is_never_stored_in_part_and_waits_for_the_next_run(tmp_path):
    topics = [dated_topic(1), dated_topic(2, posts=25)]
    with serving(topics, faults={"/t/2/posts": (500, "Oops")}) as forum:
        assert run(forum, tmp_path).failed == 1
        assert stored(tmp_path) == [1]
        forum.faults.clear()
        assert run(forum, tmp_path).new == 1


def test_damaged_bookkeeping_costs_only_requests(tmp_path):
    with serving(odd_ones_solved(3)) as forum:
        run(forum, tmp_path)
        next(tmp_path.glob(".*.sqlite")).write_text("damaged" * 100)
        assert run(forum, tmp_path).refreshed == 2


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("thesis.txt", "Mine", "not a fetched forum"),
        ("forum.json", {"name": "mine"}, "not a fetched forum"),
        ("forum.json", {"rag_dump": 1, "base_url": "https://example.org"}, "holds https://example"),
        ("forum.json", {"rag_dump": 2}, "newer release"),
    ],
)
def test_a_folder_that_is_not_this_forums_is_left_alone(tmp_path, name, content, complaint):
    (tmp_path / name).write_text(json.dumps(content))
    with serving([dated_topic(1)]) as forum, pytest.raises(RagError, match=complaint):
        run(forum, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_build_refuses_a_newer_dump(tmp_path):
    (tmp_path / "forum.json").write_text('{"rag_dump": 2}')
    with pytest.raises(RagError, match="newer release"):
        read(tmp_path, "https://example.org")


def test_a_second_fetch_is_refused(tmp_path):
    with (
        serving([dated_topic(1)]) as forum,
        ForumDump(tmp_path, forum.url).claimed(),
        pytest.raises(RagError, match="Another fetch"),
    ):
        run(forum, tmp_path)


@pytest.mark.skipif("TEST_FORUM_DUMP" not in os.environ, reason="TEST_FORUM_DUMP names no dump")
def test_a_real_dump_survives_being_served_and_fetched(tmp_path):
    source = os.environ["TEST_FORUM_DUMP"]
    records = (record for path in find_files(source) for _, record in read_records(path))
    with serving(r for r in records if isinstance(r, dict) and is_topic(r)) as forum:
        run(forum, tmp_path, everything=True)
    direct, fetched = (
        {item.id: item for item in items if isinstance(item, Thread)}
        for items in (read(source, forum.url), read(tmp_path))
    )
    print(f"{len(direct)} threads, {len(forum.requests)} requests")
    assert direct
    assert fetched == direct


@pytest.mark.parametrize("mega_from", [10_000, 30])
@pytest.mark.parametrize("whole_replies", [0, 1])
def test_a_topic_that_comes_in_part_never_replaces_its_whole_copy(
    tmp_path, mega_from, whole_replies
):
    with serving([dated_topic(1, posts=50)], mega_from=mega_from) as forum:
        run(forum, tmp_path)
        forum.topics[1] = dated_topic(1, posts=51)
        next_posts = {"post_stream": {"posts": forum.topics[1]["post_stream"]["posts"][20:40]}}
        no_posts = {"post_stream": {"posts": []}}
        forum.faults["/t/1/posts"] = [(200, next_posts)] * whole_replies + [(200, no_posts)]
        assert run(forum, tmp_path).failed == 1
        assert len(read(tmp_path)[0].posts) == 50
        run(forum, tmp_path)
    assert len(read(tmp_path)[0].posts) == 51


def test_a_topic_that_comes_without_its_list_of_posts_keeps_its_whole_copy(tmp_path):
    with serving([dated_topic(1, posts=50)]) as forum:
        run(forum, tmp_path)
        forum.topics[1] = longer = dated_topic(1, posts=51)
        first_page = {"posts": longer["post_stream"]["posts"][:20]}
        forum.faults["/t/1.json"] = 200, longer | {"post_stream": first_page}
        assert run(forum, tmp_path).failed == 1
    assert len(read(tmp_path)[0].posts) == 50


@pytest.mark.parametrize("target", ["/search?q=help", "/c/general/1", "/t/slug/9", "/t/9.json"])
def test_deleted_topics_whose_permalinks_redirect_are_gone(tmp_path, target):
    with serving(map(dated_topic, (1, 2, 3, 9))) as forum:
        run(forum, tmp_path)
        forum.faults = {"/c/": (200, "<html>"), "/t/slug/": (200, "<html>")}
        for number in (1, 2, 3):
            del forum.topics[number]
            forum.faults[f"/t/{number}.json"] = 301, "", {"Location": target}
        report = run(forum, tmp_path)
    assert (report.removed, report.failed, stored(tmp_path)) == (3, 0, [9])


def test_a_redirect_to_the_same_topic_is_followed(tmp_path):
    with serving([dated_topic(1)]) as forum:
        forum.faults["/t/1.json"] = 301, "", {"Location": "/t/slug/1.json"}
        forum.faults["/t/slug/1.json"] = 200, forum.topics[1]
        assert run(forum, tmp_path).new == 1


@pytest.mark.parametrize(("name", "expected"), [("c25", [1]), ("c55", [2, 3]), ("60", [3])])
def test_every_category_is_found_where_they_load_lazily(tmp_path, name, expected):
    parents = dict.fromkeys(range(1, 26)) | dict.fromkeys(range(30, 56), 24) | {60: 55}
    categories = {number: (f"c{number}", parent) for number, parent in parents.items()}
    topics = [dated_topic(n, category_id=id_) for n, id_ in enumerate((25, 55, 60, 1), 1)]
    with serving(topics, categories=categories, lazy_categories=True) as forum:
        run(forum, tmp_path, categories=(name,))
    assert stored(tmp_path) == expected
