"""An answer with every field filled in, and markup wherever it quotes the user's program."""

from rag import results

MARKUP = "<img src=x><script>alert(1)</script> [bold red]x[/] [a](https://elsewhere.example/)"
_TEXT = f"{MARKUP} \x1b[2J\x9b"
_PLACE = results.Location("job.py", 30, "barrier()")
_REPLY = results.Reply("https://forum.example.org/t/a/1/2", "grace", "Widen the layer.")

FULL = results.Answer(
    error=results.UnderstoodError("KeyError", "'label'", "'label'", "batch['label']"),
    causes=[
        results.Cause(
            title="The key is misspelt",
            advice="Rename it.",
            confidence="low",
            key="rule/misspelt-key",
            evidence=["batch has `labels`"],
            check="Print the keys.",
            location=_PLACE,
            change=results.Change(
                diff=f"--- a/job.py\n+++ b/job.py\n@@ -30 +30 @@\n-old = 1\n+new = {_TEXT}\n",
                command=["pip", "install", "wider"],
                edits=[results.Edit("job.py", 30, 0, 30, 7, f"new = {_TEXT}")],
            ),
            threads=["forum.example.org/1"],
        )
    ],
    observed=[f"batch holds {_TEXT}"],
    ranks=[results.Rank(3, "gpu-018", f"waiting in {_TEXT}", _PLACE)],
    environment=results.Environment("3.12", {"torch": "2.9"}, [results.Gpu("A100", "8.0", "550")]),
    results=[
        results.Result(
            id="forum.example.org/1",
            title="Why does my classifier's last layer stop working when I change the image size?",
            url="https://forum.example.org/t/a/1",
            kind="thread",
            status="accepted",
            created_at="2021-03-04",
            license=None,
            fix=_REPLY,
            correction=_REPLY,
            via=_REPLY,
            score=0.5,
            confidence="high",
            explain={"same_error": 0.5},
        )
    ],
    summary=results.Summary(
        "Rename it. [1]",
        [results.SummaryPart("quote", "Rename it.", 1)],
        [results.Citation(1, None, "evidence")],
        "extractive",
    ),
)
