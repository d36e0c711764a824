import json
import os
import shutil

import pytest

from rag.errors import RagError
from rag.sources.fetch import Selection
from rag.sources.files import find_files
from rag.sources.github.fetching.client import GitHubClient
from rag.sources.github.fetching.crawl import ISSUES_AN_HOUR_WITHOUT_TOKEN, fetch
from rag.sources.github.fetching.dump import RepositoryDump
from rag.sources.github.fetching.site import Site
from rag.sources.reader import read_source
from support.github_server import NAME, NOT_FOUND, TOKEN, Comment, Item, day, serving_github

both_apis = pytest.mark.parametrize("token", [None, TOKEN], ids=["rest", "graphql"])


def run(hub, folder, name=NAME, **selection):
    site = Site.default()
    client = GitHubClient(site, clock=hub.clock)
    return fetch(client, site.repository(name), folder, Selection(**selection))


def threads(folder):
    read = read_source(str(folder), find_files(str(folder)), None)
    return {int(thread.id.rpartition("/")[2]): thread for _, thread in read}


def items(count):
    return [Item(number) for number in range(1, count + 1)]


def age(folder):
    for path in folder.glob("issues/*/*"):
        os.utime(path, (0, 0))


@both_apis
def test_closed_issues_come_with_all_their_comments(tmp_path, token):
    long = Item(1, comments=[Comment(f"Idea {n}", login=None) for n in range(7)])
    served = [
        long,
        Item(2, body=None, comments=[]),
        Item(3, closed=False),
        Item(4, "pull"),
        Item(5),
    ]
    with serving_github(served, token, largest_page=2) as hub:
        assert run(hub, tmp_path).new == 3
        read = threads(tmp_path)
        assert run(hub, tmp_path, everything=True).new == 1
    assert read.keys() == {1, 2, 5}
    assert [post.body for post in read[1].posts[1:]] == [f"Idea {n}" for n in range(7)]
    assert read[5].posts[1].url == f"{hub.url}/issues/5#issuecomment-100"
    assert (read[5].close_reason, read[5].posts[1].role) == ("completed", "maintainer")


def test_answered_discussions_come_with_all_their_replies(tmp_path):
    replies = [Comment("Why?"), Comment("Hm."), Comment("Use a mask.", is_answer=True)]
    answered = Item(
        1, "discussion", comments=[Comment("a"), Comment("b"), Comment("c", replies=replies)]
    )
    with serving_github(
        [answered, Item(2, "discussion", closed=False)], TOKEN, largest_page=2
    ) as hub:
        run(hub, tmp_path)
        (thread,) = threads(tmp_path).values()
        hub.items[2].closed, hub.items[2].updated = True, 9
        assert run(hub, tmp_path).new == 1
    assert len(thread.posts) == 7
    assert [post.body for post in thread.posts if post.accepted] == ["Use a mask."]


@pytest.mark.parametrize("knows", [True, False])
def test_a_duplicate_names_its_original_where_the_server_can(tmp_path, knows):
    with serving_github([Item(1), Item(2, duplicate_of=1)], TOKEN, knows_duplicates=knows) as hub:
        run(hub, tmp_path)
    assert threads(tmp_path)[2].duplicate_of == (f"{hub.url}/issues/1" if knows else None)


@both_apis
def test_a_second_run_reads_only_what_changed(tmp_path, token):
    with serving_github(items(12), token, largest_page=4) as hub:
        run(hub, tmp_path)
        assert run(hub, tmp_path).requests == 2
        hub.items |= {
            2: Item(2, closed=False, updated=20),
            21: Item(21),
            22: Item(22, closed=False),
        }
        report = run(hub, tmp_path)
    assert (report.new, report.refreshed, report.unchanged) == (1, 1, 11)
    assert threads(tmp_path)[2].close_reason is None


@both_apis
def test_options_choose_and_never_remove(tmp_path, token):
    with serving_github(items(9), token, largest_page=2) as hub:
        run(hub, tmp_path, limit=3)
        assert threads(tmp_path).keys() == {9, 8, 7}
        run(hub, tmp_path, since=day(2)[:10], until=day(4)[:10])
        assert threads(tmp_path).keys() == {9, 8, 7, 3, 2}
        assert run(hub, tmp_path).stored == 9


def test_without_a_token_each_hour_goes_on_where_the_last_stopped(tmp_path, caplog):
    caplog.set_level("INFO")
    with serving_github(items(120), quota=(60, 5000), largest_page=30) as hub:
        counts = []
        for _ in range(2):
            with pytest.raises(RagError, match=r"again in 60 min, or set GH_ENTERPRISE_TOKEN"):
                run(hub, tmp_path)
            counts.append(len(threads(tmp_path)))
            hub.clock.sleep(3600)
        assert len(hub.requests) == 120
        hub.items[200] = Item(200)
        assert run(hub, tmp_path).stored == 121
    assert min(counts[0], counts[1] - counts[0]) >= ISSUES_AN_HOUR_WITHOUT_TOKEN
    assert "With no token" in caplog.text


@both_apis
def test_an_outage_loses_nothing_and_an_expired_cursor_does_not_stick(tmp_path, token):
    down = {r'page=2|"after": "2"': (503, "Down")}
    with serving_github(items(6), token, largest_page=2, faults=down) as hub:
        with pytest.raises(RagError, match="keeps failing"):
            run(hub, tmp_path)
        assert threads(tmp_path).keys() == {5, 6}
        hub.faults.clear()
        bookmark = tmp_path / ".fetch-issues-1.json"
        saved = json.loads(bookmark.read_text())
        bookmark.write_text(json.dumps(saved | {"cursor": saved["cursor"] + "x"}))
        assert run(hub, tmp_path).new == 4


@both_apis
def test_a_failing_issue_is_left_for_the_next_run(tmp_path, token):
    with serving_github(items(5), token, broken=(2,), faults={"/2/comm": (500, "")}) as hub:
        report = run(hub, tmp_path)
        assert (report.new, report.failed) == (4, 1)
        hub.broken, hub.faults = (), {}
        assert run(hub, tmp_path).new == 1


@both_apis
def test_three_failures_in_a_row_stop_the_run(tmp_path, token):
    faults = {"/comments|fragment": (500, "")}
    with serving_github(items(9), token, faults=faults) as hub:
        with pytest.raises(RagError, match="keeps failing"):
            run(hub, tmp_path)
        assert len(hub.requests) < 25
        hub.faults.clear()
        assert run(hub, tmp_path).new == 9


def test_a_query_that_times_out_shrinks(tmp_path):
    faults = {'"first": 100': (504, "")}
    with serving_github(items(12), TOKEN, largest_batch=3, faults=faults) as hub:
        report = run(hub, tmp_path)
    assert (report.new, report.failed) == (12, 0)


@both_apis
def test_deleted_and_transferred_issues_lose_their_files(tmp_path, token):
    with serving_github(items(4), token) as hub:
        run(hub, tmp_path)
        del hub.items[1]
        hub.transferred = (2,)
        age(tmp_path)
        assert run(hub, tmp_path).removed == 2
    assert threads(tmp_path).keys() == {3, 4}


@pytest.mark.parametrize(("stored", "left"), [(3, 0), (30, 5)])
def test_a_loss_that_looks_like_lost_access_removes_nothing(tmp_path, stored, left):
    with serving_github(items(stored), TOKEN) as hub:
        run(hub, tmp_path)
        hub.items = {item.number: item for item in items(left)}
        age(tmp_path)
        assert run(hub, tmp_path).stored == stored


def test_a_private_repository_stays_when_the_token_is_missing(tmp_path, monkeypatch):
    with serving_github(items(2), TOKEN, private=True) as hub, monkeypatch.context() as patch:
        run(hub, tmp_path)
        age(tmp_path)
        patch.delenv("GH_ENTERPRISE_TOKEN")
        with pytest.raises(RagError, match="if it is private"):
            run(hub, tmp_path)
    assert len(threads(tmp_path)) == 2


def test_a_proxys_404_is_no_deletion(tmp_path):
    with serving_github(items(3)) as hub:
        run(hub, tmp_path)
        age(tmp_path)
        hub.faults = {"issues/1$": (404, "<html>Blocked</html>"), "issues/2$": NOT_FOUND}
        report = run(hub, tmp_path)
    assert (report.failed, threads(tmp_path).keys()) == (1, {1, 3})


@both_apis
def test_a_renamed_repository_is_followed(tmp_path, token):
    with serving_github(items(2), token, former_name="acme/gadgets") as hub:
        assert run(hub, tmp_path, name="acme/gadgets").new == 2


def test_lost_files_and_damaged_bookmarks_are_made_good(tmp_path):
    with serving_github(items(3)) as hub:
        run(hub, tmp_path)
        shutil.rmtree(tmp_path / "issues")
        assert run(hub, tmp_path).new == 3
        (tmp_path / ".fetch-issues-1.json").write_text("{")
        (tmp_path / "issues/0000/1.json").write_text("{")
        assert run(hub, tmp_path).refreshed == 1


def test_a_folder_that_is_not_this_fetchs_is_refused(tmp_path):
    marker = tmp_path / "repository.json"
    with serving_github(items(1)) as hub:
        run(hub, tmp_path)
        assert json.loads(marker.read_text()) == {"rag_github_dump": 1, "url": hub.url}
        with pytest.raises(RagError, match="Give another --out or"):
            run(hub, tmp_path, name="acme/other")
        held = RepositoryDump(tmp_path, Site.default().repository(NAME)).claimed()
        with held, pytest.raises(RagError, match="Another fetch"):
            run(hub, tmp_path)
        marker.write_text(json.dumps({"rag_github_dump": 2, "url": hub.url}))
        for use in (lambda: run(hub, tmp_path), lambda: threads(tmp_path)):
            with pytest.raises(RagError, match="newer release"):
                use()
        marker.unlink()
        with pytest.raises(RagError, match="not a fetched repository"):
            run(hub, tmp_path)
