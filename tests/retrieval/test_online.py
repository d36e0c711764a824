import json
import shutil
import subprocess
import sys
import threading

import pytest

from rag import Assistant
from rag.core.settings import home, load_settings
from rag.errors import RagError
from rag.fronts.live import LiveAssistant
from rag.retrieval.online.kept import kept_files, kept_folder
from rag.retrieval.online.public_words import public_words
from rag.sources.github.fetching import search
from support import forum
from support.commands import rag
from support.forum_server import HANG_UP
from support.github_server import Comment, Item, serving_github

PEFT = "huggingface/peft"
ERROR = "ValueError: Adapter weights of {} cannot be merged twice into the same base layer"
FIX = [
    Comment("Call `model.unmerge_adapter()` first, then merge again."),
    Comment("Thanks, that fixed it!", "asker", "NONE"),
]


def traceback(owner="AcmePayrollNet", error=ERROR):
    return (
        "Traceback (most recent call last):\n"
        '  File "/home/ada/payroll/train.py", line 9, in <module>\n    model.merge_adapter()\n'
        '  File "/env/site-packages/peft/tuners/lora/model.py", line 80, in merge\n    check()\n'
        '  File "/env/site-packages/torch/nn/modules/module.py", line 5, in check\n    fail()\n'
        + error.format(owner)
    )


@pytest.fixture
def hub():
    solved = Item(7, title="Merging fails", body=f"```\n{traceback('Gpt')}\n```", comments=FIX)
    with serving_github([solved, Item(8)], name=PEFT) as served:
        yield served
    shutil.rmtree(kept_folder(), ignore_errors=True)


def test_a_thread_is_found_with_no_index_and_then_offline(hub, caplog):
    assistant = Assistant.open()
    assistant.ask(traceback())
    assert not hub.requests
    answer = assistant.ask(traceback(), online=True)
    assert answer.results[0].fix.url == f"{hub.url}/issues/7#issuecomment-100"
    assert "unmerge_adapter" in answer.causes[0].advice
    assert [query.split("repo:")[1].split()[0] for query in hub.searches()] == [
        "pytorch/pytorch",
        PEFT,
    ]
    assert all(query in caplog.text for query in hub.searches())
    assert not any(own in str(hub.requests).lower() for own in ("acme", "payroll", "/ada", "train"))
    hub.requests.clear()
    assert Assistant.open().ask(traceback()).results == answer.results
    assert assistant.thread(f"{hub.url}/issues/7").title == "Merging fails"
    assert {each.kind for each in assistant.ask(forum.MEMORY).results} == {"builtin"}
    assert not hub.requests


def test_kept_threads_join_an_index_and_stay_out_of_it(hub, assistant, forum_index):
    before, files = assistant.ask(forum.SHAPES), sorted(forum_index.rglob("*"))
    assert assistant.ask(traceback(), online=True).results[0].title == "Merging fails"
    assert (assistant.ask(forum.SHAPES), sorted(forum_index.rglob("*"))) == (before, files)
    hub.items[9] = Item(
        9, title="Shapes", body=f"```\n{traceback(error=forum.SHAPES)}\n```", comments=FIX
    )
    kinds = [each.id for each in assistant.ask(traceback(error=forum.SHAPES), online=True).results]
    assert before.results[0].id in kinds
    assert any(each.endswith("peft/9") for each in kinds)


@pytest.mark.parametrize(
    ("fault", "phrase"),
    [
        ((403, {"message": "API rate limit exceeded"}, {"Retry-After": 30}), "rate limit"),
        ((422, {"message": "Validation Failed"}), "Validation Failed"),
        ((503, "Down"), "HTTP 503"),
        (HANG_UP, "Cannot reach"),
        ("slow", "took"),
    ],
)
def test_a_failure_costs_one_line_and_never_the_answer(hub, caplog, monkeypatch, fault, phrase):
    released = threading.Event()
    if fault == "slow":
        monkeypatch.setattr(search, "SECONDS", 0.5)
    hub.faults["search"] = (lambda: released.wait(60) and HANG_UP) if fault == "slow" else fault
    answer = Assistant.open().ask(forum.MEMORY, online=True)
    released.set()
    assert answer == Assistant.open().ask(forum.MEMORY)
    (line,) = [line for line in caplog.messages if not line.startswith("Sent to")]
    assert phrase in line
    assert len(hub.requests) <= 1


@pytest.mark.parametrize("unfound", [[], ["zz"]])
def test_a_repository_that_cannot_be_searched_does_not_cost_the_other(hub, unfound):
    hub.faults["former"] = 422, {"errors": [{"message": "It cannot be searched."}]}
    words = [*unfound, "Adapter", "weights", "cannot", "merged", "ValueError"]
    with pytest.raises(RagError, match="cannot be searched"):
        search.search(words, ["acme/former", PEFT], kept_folder())
    assert len(kept_files()) == 1


@pytest.mark.parametrize(("names", "kept"), [(["a/limited", PEFT], 0), ([PEFT, "a/limited"], 1)])
def test_the_search_limit_ends_the_searches_but_not_the_download(hub, names, kept):
    hub.faults["limited"] = 403, {"message": "API rate limit exceeded"}
    with pytest.raises(RagError, match="rate limit"):
        search.search(["Adapter", "weights"], names, kept_folder())
    assert "a/limited" in hub.searches()[-1]
    assert len(kept_files()) == kept


def test_the_requests_are_bounded_and_only_whole_threads_are_kept(hub):
    hub.largest_page = 1
    hub.items = {number: Item(number, comments=FIX * 2) for number in range(1, 9)}
    with pytest.raises(RagError, match="ran out of time or requests"):
        search.search(["raises", "error"], [PEFT], kept_folder())
    assert len(hub.requests) == search.MOST_REQUESTS
    assert [len(json.loads(file.read_text())["comment_data"]) for file in kept_files()] == [4, 4]


def test_a_search_that_finds_nothing_is_tried_with_fewer_words(hub):
    search.search(
        ["NOT", "be", "Adapter", "weights", "cannot", "merged", "ValueError"], [PEFT], kept_folder()
    )
    assert hub.searches()[0].startswith("not be")
    hub.requests.clear()
    search.search(
        ["zz", "Adapter", "weights", "cannot", "merged", "ValueError"], [PEFT], kept_folder()
    )
    assert len(hub.searches()) == len(hub.requests) == 2
    assert len(kept_files()) == 1


@pytest.mark.parametrize(
    "text", ["How do I ship the Zorblax model?", "AcmeError: zorblax 'payroll'"]
)
def test_without_known_words_of_an_error_nothing_is_sent(hub, caplog, text):
    Assistant.open().ask(text, online=True)
    assert not hub.requests
    assert "Nothing was sent" in caplog.text


@pytest.mark.parametrize(
    ("signature", "sent", "withheld"),
    [
        ("cannot import name 'AdamW' from 'transformers' (PATH)", "AdamW transformers", "PATH"),
        ("AcmeNet got an argument 'evaluation_strategy'", "evaluation_strategy", "AcmeNet"),
        ("'AcmeNet' object has no attribute 'payroll_head'", "object", "AcmeNet payroll_head"),
        ("'acme/BertModel' or 'bert' is not a folder", "folder", "acme BertModel bert"),
        ("'acme/x training data' is not a folder", "folder", "training data"),
        ("no file='acme/x' in the folder 'training data'", "file folder", "training data"),
        ("/srv/d'model is not a folder", "folder", "model"),
        ("Error(s) in loading state_dict for Encoder: Missing", "state_dict Missing", "Encoder"),
        ("Net.forward() missing N required argument", "forward missing", "Net"),
        ("Model.forward() failed in Classifier", "failed", "Model Classifier"),
        ("MyDataset has no train_loader", "has no", "MyDataset train_loader"),
        ("login failed with password=training", "failed", "training secret"),
    ],
)
def test_of_names_only_the_librarys_are_public(signature, sent, withheld):
    words = set(public_words(None, signature, ["transformers"]))
    assert words >= set(sent.split())
    assert words.isdisjoint(withheld.split())


def test_the_config_key_is_for_commands_and_not_for_servers(hub, tmp_path):
    config = tmp_path / "config.toml"
    config.write_text("online = true")
    LiveAssistant(load_settings(config=config)).current().ask(forum.MEMORY)
    rag("ask", forum.MEMORY, "--config", config, "--no-online")
    assert not hub.requests
    asked = rag("ask", forum.MEMORY, "--config", config)
    assert f"Sent to {hub.address}/api/v3/search/issues: RuntimeError CUDA" in asked.stderr
    assert "discuss.pytorch.org/search?q=" in asked.stderr
    failing = f"import sys; sys.exit({traceback()!r})"
    assert "unmerge_adapter" in rag("run", "--online", "--", sys.executable, "-c", failing).stderr


def test_with_nothing_kept_a_known_error_loads_no_model():
    assert not (home() / "online").exists()
    script = f"import rag, sys; rag.Assistant.open().ask({forum.MEMORY!r}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"onnxruntime", "httpx2", "faiss"}.isdisjoint(loaded)
