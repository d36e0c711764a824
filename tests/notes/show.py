"""Prints what a user would read for a note's examples, and the facts that conditions can use.

python tests/notes/show.py NOTE... [--facts]
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from rag.evidence.failure import gather_evidence
from rag.evidence.source_files import Access
from support.reproduce import Outcome, examples_of, findings, preload, run


def show(example, folder):
    print(f"\n=== {example.note}: {example.cause.heading}")
    outcome = Outcome(1, example.text, None) if example.fixed is None else run(example.text, folder)
    evidence = gather_evidence(outcome.output, Access(), inspection=outcome.inspection)
    print(evidence.paste.error.message[:300] if evidence.paste.error else outcome.output[-300:])
    if "--facts" in sys.argv:
        for name, fact in evidence.facts.items():
            if not name.endswith("()") and name not in ("log", "code"):
                print(f"  {name} = {str(fact)[:1500]}")
    print("Paste alone:", [(x.cause.key, x.cause.confidence) for x in findings(outcome.output)])
    for found in findings(outcome.output, outcome.inspection, read_files=True)[:1]:
        cause = found.cause
        print(f"[{cause.confidence}] {cause.title}\n{cause.advice}")
        print(*filter(None, [*cause.evidence, cause.check, cause.location]), sep="\n")


if __name__ == "__main__":
    names = [name for name in sys.argv[1:] if not name.startswith("-")]
    chosen = [each for name in names for each in examples_of(f"builtin/{name}")]
    preload(chosen)
    with tempfile.TemporaryDirectory() as scratch:
        for number, each in enumerate(chosen):
            show(each, Path(scratch, str(number)))
