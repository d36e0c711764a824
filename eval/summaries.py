"""How often a summary states the right fix, beside the first cause.

python eval/summaries.py SET... [--index DIR] [--llm MODEL] [--sample N] [--out FILE]

A SET is a file of diagnosed failures, or a folder of queries. The queries that state their fix have
no pattern for it, so they are only written to --out, to be read.
"""

import argparse
import json
import random
import statistics
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rag import Answer, Assistant, Cause, Summary, SummaryPart
from rag.evaluation.causes import Case, cases_file, read_cases, score_case
from rag.evaluation.query_set import read_set
from rag.evaluation.summary_checks import check_summary, timed_summary


def cases_in(path: Path) -> list[Case]:
    if file := cases_file(path):
        return read_cases(file)
    queries = (each for each in read_set(path).queries if each.fix and each.in_domain)
    return [Case(each.id, each.text, (), (), each.error, each.fix, None) for each in queries]


def is_right(texts: Sequence[str], case: Case, answer: Answer, cases: Sequence[Case]) -> bool:
    """By the rule for a first cause, so that a longer text gains nothing."""
    first = answer.causes[0] if answer.causes else Cause(title="", advice="", confidence="low")
    shown = replace(first, title="".join(texts[:1]), advice="\n".join(texts[1:]))
    return score_case(case, replace(answer, causes=[shown]), cases).right


def sources(answer: Answer) -> list[str]:
    texts = [f"{cause.title}\n{cause.advice}" for cause in answer.causes]
    related = (each for each in answer.results if each.confidence != "none")
    return texts + [each.fix.text for each in related if each.fix and each.fix.text]


def rightness(
    parts: Sequence[SummaryPart], case: Case, answer: Answer, cases: Sequence[Case]
) -> dict[str, int]:
    written = [part.text for part in parts if part.kind == "llm"]
    right = is_right([part.text for part in parts], case, answer, cases)
    held = any(pattern.search(text) for pattern in case.accept for text in sources(answer))
    return {
        "cases with a pattern": 1,
        "first cause right": score_case(case, answer, cases).right,
        "summary right": right,
        "sources hold the fix": held,
        "summary right where they do": right and held,
        "right by the model's sentences alone": is_right(written, case, answer, cases),
    }


def soundness(summary: Summary, case: Case, answer: Answer, assistant: Assistant) -> dict[str, int]:
    checked = check_summary(summary, case.text, answer, assistant)
    return {
        "summaries": 1,
        "with the model's sentences": summary.method == "llm",
        "citations": len(checked.posts),
        "valid citations": sum(post is not None for post in checked.posts.values()),
        "pieces of invented code": sum(invented for _, invented in checked.code),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    for flag in ("--index", "--config", "--llm", "--llm-url"):
        parser.add_argument(flag)
    parser.add_argument("--sample", type=int, help="A smaller sample is the start of a larger one.")
    parser.add_argument("--out", type=Path, help="Write every summary here, as JSON lines.")
    flags = parser.parse_args()
    assistant = Assistant.open(
        flags.index, config=flags.config, llm=flags.llm, llm_url=flags.llm_url
    )
    sets = {path: cases_in(path) for path in flags.sets}
    chosen = [(path, case) for path, cases in sets.items() for case in cases]
    random.Random(0).shuffle(chosen)

    started = time.perf_counter()
    assistant._summarizer.model()
    print(f"Seconds to load the model: {time.perf_counter() - started:.1f}")
    counts: dict[Path, Counter[str]] = {path: Counter() for path in sets}
    waits, lines = [], []
    for path, case in chosen[: flags.sample]:
        answer = assistant.ask(case.text)
        summary, wait = timed_summary(assistant, case.text, answer)
        parts = summary.parts if summary else []
        measures = rightness(parts, case, answer, sets[path]) if case.accept else {}
        measures |= soundness(summary, case, answer, assistant) if summary else {}
        counts[path].update({name: int(count) for name, count in measures.items()})
        waits += [] if wait is None else [wait]
        record = {
            "id": case.id,
            "fix": case.fix,
            "summary": summary and summary.text,
            "by the model": [part.text for part in parts if part.kind == "llm"],
            "sources": sources(answer),
        }
        lines.append(json.dumps(record | measures) + "\n")
    for path, counted in counts.items():
        print(f"{path}:", *(f"  {name}: {count}" for name, count in counted.items()), sep="\n")
    if waits:
        spread = f"{min(waits):.1f} to {max(waits):.1f}, median {statistics.median(waits):.1f}"
        print(f"Seconds to the first sentence: {spread}")
    if flags.out:
        flags.out.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
