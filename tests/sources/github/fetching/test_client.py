import os
from itertools import pairwise
from types import SimpleNamespace

import pytest

from rag.errors import RagError
from rag.sources.github import GitHub
from rag.sources.github.fetching.client import RATE, GitHubClient
from rag.sources.github.fetching.graphql import GraphThreads
from rag.sources.github.fetching.rest import RestIssues, describe
from rag.sources.github.fetching.site import Site
from support.forum_server import HANG_UP, listening
from support.github_server import NAME, TOKEN, Item, serving_github

SECONDARY = {"message": "You have exceeded a secondary rate limit."}


@pytest.fixture
def hub():
    with serving_github([Item(1), Item(2)], TOKEN, largest_page=1) as served:
        yield served


def connect(hub):
    return GitHubClient(Site.default(), clock=hub.clock), Site.default().repository(NAME)


def gaps(hub):
    return [round(b[-1] - a[-1], 1) for a, b in pairwise(hub.requests)]


@pytest.mark.parametrize(
    ("url", "rest", "graphql"),
    [
        ("www.GitHub.com/a/b", "https://api.github.com", "https://api.github.com/graphql"),
        ("https://x.ghe.com/a/b", "https://api.x.ghe.com", "https://api.x.ghe.com/graphql"),
        ("http://git.test/a/b", "https://git.test/api/v3", "https://git.test/api/graphql"),
    ],
)
def test_the_api_of_each_kind_of_host(monkeypatch, url, rest, graphql):
    monkeypatch.setenv("GH_HOST", "git.test")
    assert (Site.at(url).rest, Site.at(url).graphql) == (rest, graphql)


@pytest.mark.parametrize("url", ["https://forum.test/a/b", "https://github.com.test/a/b", "::"])
def test_any_other_host_is_not_github(url):
    assert not GitHub().can_fetch(url)


@pytest.mark.parametrize("url", ["github.com", "github.com/a", "github.com/../user"])
def test_an_address_must_name_a_repository(url):
    with pytest.raises(RagError, match="OWNER/REPO"):
        Site.at(url).repository_in(url)


def test_the_token_is_the_one_that_gh_would_use(monkeypatch, tmp_path):
    public, own = Site("github.com"), Site("git.test")
    assert public.token() is None
    (tmp_path / "gh").write_text('#!/bin/sh\necho "$1-$2-$4"\n')
    (tmp_path / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert public.token() == "auth-token-github.com"
    for name in ("GITHUB_TOKEN", "GH_TOKEN"):
        monkeypatch.setenv(name, f"{name}\n")
        assert (public.token(), own.token()) == (name, "auth-token-git.test")
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "se\ncret")
    with pytest.raises(RagError, match="invalid character") as caught:
        own.token()
    assert "cret" not in str(caught.value)


def test_the_token_follows_no_redirect_or_link_to_another_host(hub):
    seen = []
    with listening(lambda *request: seen.append(request) or (200, [])) as other:
        hub.faults["widgets$"] = 301, "", {"Location": other}
        hub.faults["issues"] = 200, [], {"Link": f'<{other}/2>; rel="next"'}
        issues = RestIssues(*connect(hub))
        cursor = issues.page(None, only_settled=True, since="").next_cursor
        with pytest.raises(RagError, match="not followed"):
            issues.page(cursor, only_settled=True, since="")
        with pytest.raises(RagError, match="not followed"):
            describe(*connect(hub))
    assert not seen


def test_requests_keep_their_distance(hub):
    client, repository = connect(hub)
    for _ in range(3):
        describe(client, repository)
    assert gaps(hub) == [60 / RATE] * 2
    with pytest.raises(RagError, match="too fast"):
        GitHubClient(Site("git.test"), RATE + 1)


@pytest.mark.parametrize(
    ("faults", "waits"),
    [
        ([(429, SECONDARY, {"Retry-After": 7})], [7]),
        ([(403, {}, {"Retry-After": 9})], [9]),
        ([(403, SECONDARY)] * 3, [60, 120, 240]),
        ([(502, ""), HANG_UP, (200, "{", {"Content-Length": 9999})], [2, 4, 8]),
    ],
)
def test_limits_and_outages_are_waited_out(hub, faults, waits):
    hub.faults["repos"] = list(faults)
    assert describe(*connect(hub))["full_name"] == NAME
    assert gaps(hub) == waits


def test_a_secondary_limit_that_graphql_reports_with_a_200_is_waited_out(hub):
    hub.faults["graphql"] = [(200, {"errors": [SECONDARY]})]
    threads = dict(GraphThreads(*connect(hub), "issues").download([1, 2]))
    assert [thread["number"] for thread in threads.values()] == [1, 2]
    assert gaps(hub) == [60]


@pytest.mark.parametrize("api", [RestIssues, lambda *to: GraphThreads(*to, "issues")])
def test_a_quota_that_is_nearly_back_is_awaited_by_the_sites_clock(hub, api):
    hub.quota = 60, 5000
    hub.used = dict.fromkeys(("core", "graphql"), (int(hub.clock.now) + 100, 5000))
    client, repository = connect(hub)
    client.clock = SimpleNamespace(
        time=lambda: 2e9, sleep=hub.clock.sleep, monotonic=hub.clock.monotonic
    )
    assert api(client, repository).page(None, only_settled=True, since="").entries
    assert gaps(hub) == [101]


@pytest.mark.parametrize(
    ("reply", "phrase", "requests"),
    [
        ((401, {"message": "Bad credentials"}), "Bad credentials.*gh auth login", 1),
        ((403, {"message": "SAML \x1b[2Jenforcement"}), "SAML enforcement", 1),
        ((400, {"message": "Unsupported API version"}), "Upgrade rag", 1),
        ((410, {"message": "This API version is retired"}), "Upgrade rag", 1),
        ((200, "<html>Sign in to the Wi-Fi</html>"), "no usable reply", 1),
        ((429, {}, {"Retry-After": 3000}), "again in 50 min", 1),
        ((403, SECONDARY), "again in 16 min", 5),
        ((429, {}, {"Retry-After": 1}), "rate limit is reached", 6),
        ((302, "", {"Location": "/api/v3/repos/a/b"}), "for ever", 6),
        (HANG_UP, "Cannot reach", 1),
    ],
)
def test_what_waiting_cannot_cure_ends_in_one_line(hub, reply, phrase, requests):
    hub.faults["repos"] = reply
    with pytest.raises(RagError, match=phrase):
        describe(*connect(hub))
    assert len(hub.requests) == requests


def test_graphql_refuses_with_a_200(hub):
    errors = [{"type": "FORBIDDEN", "path": ["repository", "n1"], "message": "Not accessible"}]
    hub.faults["graphql"] = 200, {"data": {"repository": {"n1": None}}, "errors": errors}
    with pytest.raises(RagError, match=r"refused.*Not accessible"):
        list(GraphThreads(*connect(hub), "issues").download([1]))


@pytest.mark.parametrize("named", ["github.com", "acme.ghe.com"])
def test_the_token_variable_is_for_one_host(monkeypatch, named):
    monkeypatch.setenv("GH_TOKEN", "made-up")
    monkeypatch.setenv("GH_HOST", named)
    hosts = ["github.com", "acme.ghe.com", "other.ghe.com"]
    assert [host for host in hosts if Site(host).token()] == [named]
