import gc
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from rag import Assistant, RagError
from support import forum
from support.discourse import BASE_URL, HOST, paragraph, topic
from support.indexes import build, ids, index_of


def test_a_traceback_with_other_sizes_finds_the_fix_and_its_post(assistant):
    error = "RuntimeError: mat1 and mat2 shapes cannot be multiplied (32x256 and 400x10)"
    answer = assistant.ask(forum.traceback(error)).to_dict()
    assert answer["error"]["type"] == "RuntimeError"
    assert answer["error"]["message"] == error.partition(": ")[2]
    assert answer["confidence"] == answer["causes"][0]["confidence"]
    assert answer["summary"] is None
    best = answer["results"][0]
    assert best["confidence"] == "high"
    assert (best["id"], best["status"]) == (f"{HOST}/1", "accepted")
    assert best["fix"]["url"] == f"{BASE_URL}/t/my-classifier-head-will-not-run/1/2"
    assert best["fix"]["author"] == "grace"
    assert "self.head = nn.Linear(128, 10)" in best["fix"]["text"]
    assert json.loads(json.dumps(answer)) == answer


def test_files_are_read_only_when_the_caller_asks(tmp_path):
    script = tmp_path / "train.py"
    script.write_text("x = torch.flatten(x)\ny = fc(x)\n")
    error = "RuntimeError: mat1 and mat2 shapes cannot be multiplied (1x800 and 100x10)"
    paste = f'Traceback (most recent call last):\n  File "{script}", line 2\n    y = fc(x)\n{error}'
    lines = [
        (place := Assistant.open().ask(paste, **options).causes[0].location) and place.line
        for options in ({}, {"read_files": tmp_path / "other"}, {"read_files": True})
    ]
    assert lines == [None, None, 1]


def test_a_plain_question_works(assistant):
    answer = assistant.ask("how can I keep the pretrained layers frozen while training?")
    assert answer.error is None
    assert ids(answer)[0] == "3"
    assert answer.confidence != "none"


def test_an_unrelated_error_has_no_cause_and_matches_no_thread(assistant):
    answer = assistant.ask(forum.traceback(forum.UNRELATED, "server.login(user, password)"))
    assert (answer.confidence, answer.causes) == ("none", [])
    assert {result.confidence for result in answer.results} == {"none"}
    assert sorted(ids(answer)) == ["1", "2", "3"]


def test_status_is_the_least_that_is_returned(assistant):
    assert "4" not in ids(assistant.ask(forum.MEMORY))
    answer = assistant.ask(forum.MEMORY, k=1, status="any")
    assert ids(answer) == ["4"]
    assert (answer.results[0].status, answer.results[0].fix) == ("unresolved", None)


def test_a_builtin_note_steps_in_when_no_thread_is_a_confident_match(assistant):
    answer = assistant.ask(forum.MEMORY)
    assert answer.results[0].confidence != "high"
    assert (answer.causes[0].note, answer.causes[0].origin) == (
        "builtin/cuda-out-of-memory",
        "note",
    )
    assert all(result.kind == "thread" for result in answer.results)


@pytest.mark.parametrize(
    "error",
    [
        "TypeError: 'NoneType' object is not subscriptable",
        "_pickle.UnpicklingError: pickle data was truncated",
    ],
)
def test_an_error_that_any_program_can_raise_is_high_only_with_a_shared_library(tmp_path, error):
    asked = forum.solved(9, error, "It happens in torch when I load.", error, paragraph("Do this."))
    assistant = Assistant.open(index_of(tmp_path, [*forum.topics(), asked]))
    elsewhere = assistant.ask(forum.traceback(error, "total = invoice['sum']"))
    assert (ids(elsewhere)[0], elsewhere.results[0].confidence) == ("9", "none")
    in_torch = f'  File "/venv/lib/site-packages/torch/serialization.py", line 9, in load\n{error}'
    assert assistant.ask(forum.traceback(in_torch)).results[0].confidence == "high"


@pytest.mark.parametrize(
    ("wording", "theirs", "mine"),
    [
        ("AttributeError: module 'torch' has no attribute '{}'", "relu6", "_dynamo"),
        ("AttributeError: 'Tensor' object has no attribute '{}'", "to_list", "as_matrix"),
    ],
)
def test_a_generic_error_about_another_name_is_not_high(tmp_path, wording, theirs, mine):
    error = wording.format(theirs)
    asked = forum.solved(9, error, "It happens in torch.", error, paragraph("Do this."))
    assistant = Assistant.open(index_of(tmp_path, [*forum.topics(), asked]))
    assert assistant.ask(forum.traceback(error)).results[0].confidence == "high"
    other = assistant.ask(forum.traceback(wording.format(mine)))
    assert (ids(other)[0], other.results[0].confidence) == ("9", "low")


@pytest.mark.parametrize("key", ["batch_size", "optimizer"])
def test_a_missing_key_is_high_only_for_a_thread_that_missed_it_too(tmp_path, key):
    error, title = f"KeyError: '{key}'", f"Which {key}?"
    about = forum.solved(8, title, f"I wonder about {key}.", None, paragraph("Any."))
    same = forum.solved(9, "Resuming fails", "It fails.", error, paragraph("Save it."))
    index = index_of(tmp_path, [*forum.topics(), about, same])
    results = Assistant.open(index).ask(forum.traceback(error)).results
    assert [result.id for result in results if result.confidence == "high"] == [f"{HOST}/9"]


def test_a_thread_in_an_older_wording_is_found(tmp_path):
    old = "RuntimeError: size mismatch, m1: [4 x 96], m2: [32 x 2]"
    threads = [
        *forum.topics()[1:],
        forum.solved(9, "Help", "It fails.", old, paragraph("Do this.")),
    ]
    best = Assistant.open(index_of(tmp_path, threads)).ask(forum.SHAPES, explain=True).results[0]
    assert best.id == f"{HOST}/9"
    assert best.explain["reworded_error"] > 0


def test_a_thread_is_shown_by_id_or_url(assistant):
    shown = assistant.thread(f"{HOST}/2").to_dict()
    assert [post["author"] for post in shown["posts"]] == ["ada", "grace"]
    assert shown["fix"] == shown["posts"][1]
    assert assistant.thread(f"{BASE_URL}/t/2/2?u=x").to_dict() == shown
    with pytest.raises(RagError, match="no thread"):
        assistant.thread(f"{HOST}/99")


def test_an_accepted_post_that_the_dump_lacks_still_has_a_link(tmp_path):
    long = topic(7, "Loss is stuck", accepted=31)
    long["post_stream"]["stream"] += [7031]
    fix = Assistant.open(index_of(tmp_path, [long])).ask("loss is stuck").results[0].fix
    assert (fix.url, fix.text) == (f"{BASE_URL}/t/loss-is-stuck/7/31", None)


def test_an_answer_that_is_only_a_link_shows_the_fix_it_points_to(tmp_path):
    def pointing(topic_id, title, target):
        link = f'<p>See <a href="{BASE_URL}/t/x/{target}">this topic</a>.</p>'
        return topic(topic_id, title, [paragraph("Help."), link], accepted=2)

    extra = [pointing(10, "A", 2), pointing(11, "B", 10), pointing(12, "C", 13)]
    assistant = Assistant.open(index_of(tmp_path, [*forum.topics(), *extra, pointing(13, "D", 12)]))
    for topic_id in (10, 11):
        shown = assistant.thread(f"{HOST}/{topic_id}")
        assert "torch.stack(losses)" in shown.fix.text
        assert shown.fix.url.endswith("/2/2")
        assert shown.via.url.endswith(f"/{topic_id}/2")
    assert "this topic" in assistant.thread(f"{HOST}/12").fix.text


def test_a_teams_notes_are_searched(tmp_path):
    (tmp_path / "runbooks").mkdir()
    (tmp_path / "runbooks" / "quota.md").write_text(
        "# Scratch is full\n\n```\nOSError: [Errno 122] Disk quota exceeded\n```\n\nRun `purge`.\n"
    )
    build(tmp_path / "index", tmp_path / "runbooks")
    answer = Assistant.open(tmp_path / "index").ask("OSError: [Errno 122] Disk quota exceeded: 'a'")
    assert (answer.results[0].id, answer.confidence) == ("note/quota", "high")
    assert answer.results[0].url.startswith("file://")


@pytest.mark.parametrize("text", ['title:(a AND "b', "*", "+-!~^ [a TO", "\ud800 x", "漢字"])
def test_query_syntax_is_only_text(assistant, text):
    assert len(assistant.ask(text).results) == 3


@pytest.mark.parametrize("arguments", [(" \n",), ("x", 0), ("x", 5, "solved")])
def test_a_bad_request_is_refused(assistant, arguments):
    with pytest.raises(RagError):
        assistant.ask(*arguments)


def test_threads_can_share_an_assistant(assistant):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(assistant.ask, [forum.SHAPES, forum.NO_GRAD] * 20))
    assert [ids(answer)[0] for answer in answers] == ["1", "2"] * 20


def test_a_bare_crash_gets_the_note_rather_than_one_threads_cause(tmp_path):
    crash = "Segmentation fault (core dumped)"
    thread = topic(9, crash, [paragraph(crash), paragraph("Remove the plot.")], accepted=2)
    answer = Assistant.open(index_of(tmp_path, [*forum.topics(), thread])).ask(crash)
    assert (answer.confidence, answer.causes[0].note) == ("low", "builtin/segmentation-fault")


@pytest.mark.parametrize("was_on", [True, False])
def test_asking_leaves_the_garbage_collector_as_it_was(was_on):
    (gc.enable if was_on else gc.disable)()
    try:
        Assistant.open().ask("KeyError: 'labels'")
        assert gc.isenabled() == was_on
    finally:
        gc.enable()
