from itertools import pairwise

import pytest

from rag.errors import RagError
from rag.sources.discourse.fetching.client import KEY_VARIABLE, USER_VARIABLE, ForumClient
from rag.sources.discourse.fetching.topics import first_page
from support.forum_server import (
    HANG_UP,
    dated_topic,
    listening,
    no_outside_proxy,  # noqa: F401
    serving,
)

TOPIC = "/t/1.json"


@pytest.fixture
def forum():
    with serving([dated_topic(1)]) as served:
        yield served


def client_of(forum, rate=None):
    return ForumClient(forum.url, rate, forum.clock)


def gaps(forum):
    return [later[2] - earlier[2] for earlier, later in pairwise(forum.requests)]


@pytest.mark.parametrize(
    ("key", "robots", "most_a_minute"),
    [("", "", 199), ("the-secret-key", "", 59), ("", "User-agent: *\nCrawl-delay: 10", 6)],
)
def test_the_pace_is_under_the_limits(forum, monkeypatch, key, robots, most_a_minute):
    monkeypatch.setenv(KEY_VARIABLE, key)
    forum.robots = robots
    client = client_of(forum)
    for _ in range(4):
        client.get(TOPIC)
    assert min(gaps(forum)[1:]) >= 60 / most_a_minute
    assert all(head["User-Agent"].startswith("traceback-rag/") for _, head, _ in forum.requests)


def test_only_loopback_may_be_asked_faster():
    with pytest.raises(RagError, match="150 or less"):
        ForumClient("https://forum.example.org", 151)


@pytest.mark.parametrize(
    ("fault", "least_wait"),
    [
        ((429, "Slow down", {"Retry-After": "45"}), 45),
        ((429, "Slow down", {"Retry-After": "Tue, 14 Nov 2023 22:15:00 GMT"}), 99),
        ((429, {"extras": {"wait_seconds": 55}}), 55),
        ((429, "<html>nginx</html>"), 2),
        ((502, "<html>nginx</html>"), 2),
        ((200, "{", {"Content-Length": 999}), 2),
        (HANG_UP, 2),
    ],
)
def test_a_passing_fault_is_waited_out(forum, fault, least_wait):
    forum.faults[TOPIC] = [fault]
    assert client_of(forum).get(TOPIC).json()["id"] == 1
    assert gaps(forum)[-1] >= least_wait


@pytest.mark.parametrize(
    ("fault", "complaint", "most_requests"),
    [
        ((429, "nginx"), "lower --rate", 7),
        ((429, "", {"Retry-After": "3600"}), "3,600 s", 2),
        ((500, "Oops"), "keeps failing", 7),
        ((302, "", {"Location": TOPIC}), "for ever", 7),
    ],
)
def test_retries_are_bounded(forum, fault, complaint, most_requests):
    forum.faults[TOPIC] = fault
    with pytest.raises(RagError, match=complaint):
        client_of(forum).get(TOPIC)
    assert len(forum.requests) <= most_requests


@pytest.mark.parametrize(
    "reply",
    [
        (200, "User-agent: *\nDisallow: /*.json$"),
        (200, "\ufeffUser-agent: traceback-rag\nDisallow: /\n\nUser-agent: *\nAllow: /"),
        (503, "Down"),
    ],
)
def test_robots_txt_is_obeyed(forum, reply):
    forum.faults["/robots.txt"] = reply
    with pytest.raises(RagError, match=r"robots\.txt"):
        client_of(forum).get(TOPIC)
    assert forum.fetched() == []


def test_the_key_stays_with_the_forum(forum, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, forum.key)
    monkeypatch.setenv(USER_VARIABLE, "adä")
    with serving([dated_topic(1)]) as other:
        for path in ("/robots.txt", TOPIC):
            forum.faults[path] = 302, "", {"Location": other.url + path}
        assert first_page(client_of(forum), 1) is None
    assert [(path, head["Api-Key"]) for path, head, _ in other.requests] == [("/robots.txt", None)]
    assert forum.requests[-1][1]["Api-Key"] == forum.key
    assert forum.requests[-1][1]["Api-Username"].encode("latin-1").decode() == "adä"


@pytest.mark.parametrize(
    ("url", "key"), [("http://forum.example.org", "secret"), ("https://example.org", "secret\nx")]
)
def test_a_key_that_cannot_be_sent_safely_is_refused_unquoted(monkeypatch, url, key):
    monkeypatch.setenv(KEY_VARIABLE, key)
    with pytest.raises(RagError, match=KEY_VARIABLE) as refusal:
        ForumClient(url)
    assert "secret" not in str(refusal.value)


def test_a_redirect_within_the_forum_is_followed(forum):
    forum.faults["/old"] = 301, "", {"Location": f"{TOPIC}?title=a b\xe9"}
    assert client_of(forum).get("/old").json()["id"] == 1


def test_a_proxy_is_used_but_never_sees_a_key(forum, monkeypatch):
    relayed = []

    def relay(url, headers):
        relayed.append(url)
        return forum.answer(url, headers)

    with listening(relay) as proxy:
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        assert client_of(forum).get(TOPIC).status == 200
        monkeypatch.setenv(KEY_VARIABLE, forum.key)
        assert client_of(forum).get(TOPIC).status == 200
    assert relayed == [forum.url + path for path in ("/robots.txt", TOPIC, "/robots.txt")]


def test_a_key_fetches_a_forum_that_turns_crawlers_away(forum, monkeypatch):
    forum.robots = "User-agent: *\nDisallow: /"
    with pytest.raises(RagError, match=KEY_VARIABLE):
        client_of(forum).get(TOPIC)
    monkeypatch.setenv(KEY_VARIABLE, forum.key)
    assert client_of(forum).get(TOPIC).status == 200


def test_a_long_crawl_delay_is_announced(forum, caplog):
    caplog.set_level("INFO")
    forum.robots = "User-agent: *\nCrawl-delay: 120"
    client_of(forum).get(TOPIC)
    assert "120 s between requests, so at most 30 topics" in caplog.text


@pytest.mark.parametrize("delay", ["86400", "1e300"])
def test_a_huge_crawl_delay_stops_the_run(forum, delay):
    forum.robots = f"User-agent: *\nCrawl-delay: {delay}"
    with pytest.raises(RagError, match="Crawl-delay"):
        client_of(forum).get(TOPIC)
    assert forum.fetched() == []


def test_the_key_does_not_follow_a_redirect_out_of_the_subfolder(forum, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, forum.key)
    forum.faults["/ours/old"] = 302, "", {"Location": "/ours-too/a"}
    ForumClient(f"{forum.url}/ours", None, forum.clock).get("/old")
    assert [head["Api-Key"] for _, head, _ in forum.requests[1:]] == [forum.key, None]
