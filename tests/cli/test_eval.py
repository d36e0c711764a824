import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import pytrec_eval

from support import forum
from support.commands import assert_one_clear_line, rag
from support.discourse import BASE_URL, HOST, paragraph, topic
from support.indexes import index_of


@pytest.fixture
def query_set(tmp_path):
    texts = {"shapes": forum.traceback(forum.SHAPES), "grad": forum.NO_GRAD, "x": forum.UNRELATED}
    lines = (json.dumps({"id": name, "text": text}) for name, text in texts.items())
    (tmp_path / "queries.jsonl").write_text("\n".join(lines))
    labels = [f"shapes 0 {HOST}/1 2", f"shapes 0 {HOST}/404 1", f"grad 0 {HOST}/2 1"]
    (tmp_path / "qrels.txt").write_text("\n".join([*labels, f"grad 0 {HOST}/3 2"]))
    return tmp_path


def test_trec_eval_gets_the_reports_figures_from_the_written_runs(query_set, forum_index):
    out = query_set / "new" / "report"
    finished = rag("eval", query_set, "--index", forum_index, "--json", "--out", out)
    report = json.loads(finished.stdout)
    assert report == json.loads((out / "report.json").read_text())
    assert "1 of 4 labels name a thread that the index lacks" in finished.stderr
    assert "<svg" in (out / "report.html").read_text(encoding="utf-8")
    qrels = pytrec_eval.parse_qrel((query_set / "qrels.txt").read_text().splitlines())
    judge = pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut.10"})
    for system in ("rag", "bm25", "dense", "rrf"):
        path = out / ("run.trec" if system == "rag" else f"run-{system}.trec")
        judged = judge.evaluate(pytrec_eval.parse_run(path.read_text().splitlines()))
        ours = report["overall"]["systems"][system]
        theirs = sum(scores["ndcg_cut_10"] for scores in judged.values()) / 2
        assert 0 < ours["metrics"]["ndcg@10"]["mean"] == pytest.approx(theirs, abs=1e-4)
        assert (ours["p_values"] is None) == (system == "rag")


def test_with_no_set_the_indexs_links_make_one(tmp_path):
    reply = f'<p>Solved <a href="{BASE_URL}/t/3">here</a>.</p>'
    posts = [paragraph("Only the last layer should train."), reply]
    asked = [
        topic(number, "Freeze a pretrained backbone", posts, created_at="2023-05-06T10:00:00Z")
        for number in range(100, 120)
    ]
    index = index_of(tmp_path, forum.topics() + asked)
    finished = rag("eval", "--index", index, "--no-baselines", "--out", tmp_path / "out")
    assert "held-out links: 20 queries, 20 answerable" in finished.stdout
    assert "4 threads before 2023-05-06, 0 of them undated" in finished.stdout
    assert "hit@1      1.000 [1.00, 1.00]" in finished.stdout
    assert "bm25" not in finished.stdout
    assert len((tmp_path / "out" / "held-out" / "qrels.txt").read_text().splitlines()) == 20


def test_with_no_index_a_wheel_scores_the_builtin_notes(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    # `python -m` prefers the package in its working folder to the checkout's.
    finished = rag("eval", "--no-baselines", "--out", tmp_path / "out", cwd=tmp_path / "site")
    assert finished.returncode == 0, finished.stderr
    assert "builtin-errors" in finished.stdout
    assert "built-in notes" in finished.stdout


def test_failures_get_one_clear_line(query_set, forum_index):
    def evaluate(*arguments):
        return rag("eval", *arguments, "--index", forum_index)

    assert_one_clear_line(evaluate(), "too few links", "rag eval SET")
    assert_one_clear_line(evaluate(query_set / "absent"), "queries.jsonl and qrels.txt")
    assert_one_clear_line(evaluate(query_set, "--out", query_set / "qrels.txt"), "Cannot write")
    (query_set / "qrels.txt").write_text("shapes,0,forum/1,2")
    assert_one_clear_line(evaluate(query_set), "qrels.txt, line 1")


def test_both_ways_to_summarise_are_checked_on_the_same_queries(query_set, forum_index):
    cases = {
        "shapes": (forum.SHAPES, "Match the linear layer's in_features to its input."),
        "grad": (forum.NO_GRAD, "Stack the losses, so that the graph is kept."),
        "x": (forum.UNRELATED, "Use an app password."),
    }
    records = (
        {"id": id, "text": forum.traceback(e), "fix": f, "accept": "features"}
        for id, (e, f) in cases.items()
    )
    (query_set / "queries.jsonl").write_text("\n".join(map(json.dumps, records)))
    out, model = query_set / "out", "HuggingFaceTB/SmolLM2-135M-Instruct"
    flags = ("--no-baselines", "--summarize", "--llm", model, "--out", out)
    finished = rag("eval", query_set, "--index", forum_index, *flags)
    assert finished.returncode == 0, finished.stderr
    whole = json.loads((out / "report.json").read_text())
    assert whole["listed_with_fix"]["count"] == whole["fix_is_listed"]["count"] >= 1
    report = whole["summaries"]
    assert sorted(report["queries"]) == ["grad", "shapes", "x"]
    llm, quoted = (report["systems"][name] for name in ("llm", "extractive"))
    for system in (llm, quoted):
        assert system["valid_citations"]["rate"] == 1
    assert quoted["holds_fix"]["count"] == report["answer_holds_fix"]["count"] == 1
    assert quoted["holds_fix"]["of"] == 3
    assert quoted["answers_with_own_text"]["count"] == 0
    for text in (finished.stdout, (out / "report.html").read_text(encoding="utf-8")):
        assert "Valid citations" in text and "Shown answer holds the fix" in text
    transcript = (out / "summaries.md").read_text(encoding="utf-8")
    assert transcript.count("### llm") == 2
    assert "Known fix: Stack the losses" in transcript
    assert "self.head = nn.Linear(128, 10)" in transcript
