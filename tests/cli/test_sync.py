import sys

import pexpect
import pytest

from rag.cli.sync import _estimate
from rag.core.settings import load_settings
from rag.errors import RagError
from rag.sources.ready import FORUMS, ready_selection
from support.commands import assert_one_clear_line, rag
from support.forum_server import dated_topic, serving
from support.github_server import TOKEN, Item, serving_github


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RAG_HOME", str(tmp_path))
    return tmp_path


def test_one_failing_site_does_not_stop_the_others(own_folder):
    with serving_github([Item(1), Item(2)], TOKEN) as hub, serving([dated_topic(1)]) as forum:
        (own_folder / "config.toml").write_text(
            f'remotes = ["{hub.address}/acme/missing", {{ url = "{hub.url}", limit = 1 }}, '
            f'{{ url = "{forum.url}", rate = 60000, since = 2019-01-01 }}]'
        )
        finished = rag("sync")
    assert finished.returncode == 2
    assert "There is no repository" in finished.stderr
    assert finished.stdout.count(": 1 new") == 2
    assert "2 added" in finished.stdout


def test_with_no_terminal_and_no_config_it_does_not_start(own_folder):
    assert_one_clear_line(rag("sync", stdin="y\n"), "no remotes")
    assert not any(own_folder.iterdir())


@pytest.mark.parametrize("answer", ["y", ""])
def test_the_offer_waits_for_a_yes_and_is_then_saved(own_folder, answer):
    (own_folder / "config.toml").write_text("k = 3  # mine", encoding="utf-16")
    # The real forums are taken out of the offer before the command starts.
    script = (
        "import rag.sources.ready as ready, rag.cli; ready.FORUMS = (); "
        "ready._MOST_REPOSITORIES = 1; rag.cli.main()"
    )
    with serving_github([Item(1)], TOKEN, name="pytorch/pytorch") as hub:
        child = pexpect.spawn(
            sys.executable, ["-c", script, "sync", "--python", sys.executable], timeout=300
        )
        child.expect(r"takes about \d+ min.*and start\?")
        assert not hub.requests
        child.sendline(answer)
        child.expect(pexpect.EOF)
    settings = load_settings()
    assert [each.url for each in settings.remotes or ()] == ([hub.url] if answer else [])
    assert (settings.k, settings.index.exists(), bool(hub.requests)) == (
        3,
        bool(answer),
        bool(answer),
    )


@pytest.mark.parametrize(("token", "minutes"), [("", 7), (TOKEN, 10)])
def test_the_offer_follows_the_libraries_and_is_bounded(monkeypatch, token, minutes):
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", token)
    remotes, hint = ready_selection(["numpy", "peft", "torch", "pandas"])
    names = [each.url.split("/", 3)[3] for each in remotes[len(FORUMS) :]]
    assert names == ["pytorch/pytorch", "huggingface/peft"]
    assert bool(hint) != bool(token)
    assert f"about {minutes} min" in _estimate(remotes)


@pytest.mark.parametrize(
    "value", ['"a"', "[1]", "[{limit = 1}]", '[{url = "a", limit = 0}]', '[{url = "a", to = 1}]']
)
def test_a_bad_remote_is_named(own_folder, value):
    (own_folder / "config.toml").write_text(f"remotes = {value}")
    with pytest.raises(RagError, match=r"remotes is .* a list of addresses"):
        load_settings()


def got_key(forum):
    assert forum.requests
    return any(headers["Api-Key"] for _, headers, _ in forum.requests)


@pytest.mark.parametrize("bound", [False, True])
def test_of_several_forums_only_the_named_one_gets_the_key(own_folder, bound):
    with serving([dated_topic(1)]) as ours, serving([dated_topic(2)]) as other:
        sites = ", ".join(f'{{ url = "{each.url}", rate = 60000 }}' for each in (other, ours))
        (own_folder / "config.toml").write_text(f"remotes = [{sites}]")
        key = {"RAG_DISCOURSE_API_KEY": ours.key, "RAG_DISCOURSE_FORUM": f"{ours.url}/" * bound}
        finished = rag("sync", env=key)
        fetched = rag("fetch", other.url, "--out", own_folder / "d", "--rate", 60000, env=key)
    assert (finished.returncode, fetched.returncode) == (0, 0)
    assert (got_key(ours), got_key(other)) == (bound, False)
    assert ("Set RAG_DISCOURSE_FORUM" in finished.stderr) != bound


def test_the_only_forum_gets_the_key_unnamed(own_folder):
    with serving_github([Item(1)], TOKEN) as hub, serving([dated_topic(1)]) as forum:
        sites = f'"{hub.url}", {{ url = "{forum.url}", rate = 60000 }}'
        (own_folder / "config.toml").write_text(f"remotes = [{sites}]")
        rag("sync", env={"RAG_DISCOURSE_API_KEY": forum.key})
    assert got_key(forum)
