"""Times all that users call, one thing at a time, each beside a peer or a plain way to do it.

    pip install ".[dev]" txtai
    python eval/benchmark.py DUMP SET WORK [--only SECTION...] [--release PYTHON] [--base-url URL]

WORK keeps the indexes for the next run. The peers embed only 8 tokens of each text for theirs,
which leaves them the same size, so asking takes as long. The section `quality` builds all three in
full instead. It takes 20 minutes, and runs only when named.
The peers get the posts already cleaned, which rag's own time includes.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from pathlib import Path
from unittest.mock import patch

import growth
import interfaces
import numpy as np
import update_speed
from measuring import QUESTION, RAG, Cost, Row, cold_costs, folder_mb, measure, read_lines
from packaging.requirements import Requirement
from serve_load import latency, throughput

from rag.analysis.records import STATUS_RANKS
from rag.embedding.loading import query_embedder
from rag.embedding.models import DEFAULT_MODEL
from rag.evaluation.query_set import read_set
from rag.sources.cleaning import clean
from rag.store.snapshot import Snapshot

PEERS = Path(__file__).parent / "peers"
SYSTEMS = {
    "rag": ("product.py", ["traceback-rag"]),
    "obvious": ("obvious.py", ["sentence-transformers", "faiss-cpu"]),
    "txtai": ("txtai_hybrid.py", ["txtai"]),
}
PEER_NAMES = ("obvious", "txtai")
CLIENTS = 16
# The obvious script's build is timed on one thread in this many.
SAMPLE = 16


def script(name: str) -> list[object]:
    return [sys.executable, PEERS / SYSTEMS[name][0]]


def export_threads(index: Snapshot, path: Path) -> None:
    with path.open("w", encoding="utf-8") as lines:
        for thread in index.store:
            posts = [clean(post).plain() for post in thread.posts]
            posts[0] = f"{thread.title}\n{posts[0]}"
            accepted = any(post.accepted for post in thread.posts)
            print(json.dumps({"id": thread.id, "accepted": accepted, "posts": posts}), file=lines)


def install_mb(names: list[str]) -> float:
    """The installed files of these distributions and of all that they require."""
    sizes: dict[str, int] = {}
    waiting = list(names)
    while waiting:
        found = metadata.distribution(waiting.pop())
        if found.name not in sizes:
            paths = (Path(str(file.locate())) for file in found.files or ())
            sizes[found.name] = sum(path.stat().st_size for path in paths if path.is_file())
            needs = map(Requirement, found.requires or ())
            waiting += [n.name for n in needs if not n.marker or n.marker.evaluate({"extra": ""})]
    return sum(sizes.values()) / 1e6


def ndcg(rankings: dict[str, list[str]], folder: Path) -> float:
    discounts, scores = 1 / np.log2(np.arange(2, 12)), []
    for query_id, grades in read_set(folder).grades.items():
        gains = [grades.get(thread, 0) for thread in rankings[query_id]]
        ideal = sorted(grades.values(), reverse=True)[:10]
        scores.append(gains @ discounts[: len(gains)] / (ideal @ discounts[: len(ideal)]))
    return float(np.mean(scores))


def report_sketch_recall(index: Snapshot, folder: Path) -> None:
    texts = [query["text"] for query in read_lines(folder / "queries.jsonl")]
    queries = query_embedder(index.manifest.recipe.model).embed(texts, "query")
    for status in ("any", "likely", "accepted"):
        least_status = STATUS_RANKS[status]
        # As in asking: the nearest 80 are wanted, and their first ten are compared.
        found = index.vectors.nearest(queries, 80, least_status)
        exact = index.vectors.nearest(queries, 10, least_status, exact=True)
        recalls = [
            np.isin(best, ours).mean() for best, ours in zip(exact, found, strict=True) if len(best)
        ]
        if recalls:
            print(f"Recall of exact search's ten nearest, status {status}: {np.mean(recalls):.4f}")


def cache_models() -> None:
    """Beforehand, so that no system is timed on the network."""
    query_embedder(DEFAULT_MODEL)
    loading = f"import sentence_transformers as s; s.SentenceTransformer({DEFAULT_MODEL.name!r})"
    measure([sys.executable, "-c", loading])


def address(options: argparse.Namespace) -> list[str]:
    return ["--base-url", options.base_url] if options.base_url else []


def build_product(options: argparse.Namespace) -> tuple[Cost, float]:
    """From nothing. With the seconds that the model took."""
    index, output = options.work / "rag", options.work / "rag-build.txt"
    shutil.rmtree(index, ignore_errors=True)
    command = [*script("rag"), "build-index", options.dump, "--index", index, *address(options)]
    cost = measure(command, output)
    return cost, json.loads(output.read_text().splitlines()[-1])["seconds"]


def exported(work: Path) -> Path:
    if not (work / "threads.jsonl").exists():
        export_threads(Snapshot.open(work / "rag"), work / "threads.jsonl")
    return work / "threads.jsonl"


def build_peer(name: str, threads: Path, folder: Path) -> Cost:
    return measure([*script(name), "build", threads, folder])


def short_peer(name: str, work: Path) -> Path:
    if not (work / name).exists():
        with patch.dict(os.environ, PEER_DOCUMENT_TOKENS="8"):
            build_peer(name, exported(work), work / name)
    return work / name


def rags(options: argparse.Namespace) -> dict[str, Sequence[object]]:
    """This one, and the release if one was given. Each has its index in WORK, under its name."""
    found: dict[str, Sequence[object]] = {"rag": RAG}
    if options.release:
        # Isolated, so that it cannot import this checkout.
        found["release"] = (options.release, "-I", "-m", "rag")
    for name, rag in found.items():
        index = options.work / name
        if not (index / "manifest.json").exists():
            measure([*rag, "build-index", options.dump, "--index", index, *address(options)])
    return found


def answers(name: str, options: argparse.Namespace) -> tuple[dict[str, list[str]], float, float]:
    """Each query's ranking, and the p50 and p95 of the milliseconds that they took."""
    output = options.work / f"{name}-answers.json"
    command = [options.release, "-E", script("rag")[1]] if name == "release" else script(name)
    measure([*command, "answer", options.work / name, options.set / "queries.jsonl"], output)
    answered = json.loads(output.read_text())
    p50, p95 = np.percentile([seconds * 1e3 for _, seconds in answered.values()], [50, 95])
    return {query: ranking for query, (ranking, _) in answered.items()}, p50, p95


def quality(options: argparse.Namespace) -> None:
    work = Path(tempfile.mkdtemp(dir=options.work))
    options = argparse.Namespace(**vars(options) | {"work": work})
    builds = {"rag": build_product(options)[0]}
    report_sketch_recall(Snapshot.open(work / "rag"), options.set)
    builds |= {name: build_peer(name, exported(work), work / name) for name in PEER_NAMES}
    asking = {name: [*script(name), "ask", work / name, QUESTION] for name in PEER_NAMES}
    ours = [*RAG, "ask", QUESTION, "--index", work / "rag"]
    cold = cold_costs({"rag": ours, **asking}, options.rounds)
    columns = {}
    for name, built in builds.items():
        rankings, p50, p95 = answers(name, options)
        columns[name] = {
            "Cold question, s": f"{cold[name].seconds:.2f}",
            "Warm question p50, ms": f"{p50:.1f}",
            "Warm question p95, ms": f"{p95:.1f}",
            "Peak memory asking, MB": f"{cold[name].peak_mb:,.0f}",
            "Build, s": f"{built.seconds:,.0f}",
            "Peak memory building, MB": f"{built.peak_mb:,.0f}",
            "Index, MB": f"{folder_mb(work / name):,.0f}",
            "Install, MB": f"{install_mb(SYSTEMS[name][1]):,.0f}",
            "nDCG@10": f"{ndcg(rankings, options.set):.3f}",
        }
    shutil.rmtree(work)
    print("| |", *(f"{name} |" for name in columns))
    for row in columns["rag"]:
        print(f"| {row} |", *(f"{column[row]} |" for column in columns.values()))


def build(options: argparse.Namespace) -> Iterator[Row]:
    work, (cost, in_model) = options.work, build_product(options)
    lines = exported(work).read_text(encoding="utf-8").splitlines(keepends=True)
    timed = []
    for part in (lines[:1], lines[::SAMPLE]):
        with tempfile.TemporaryDirectory() as folder:
            (threads := Path(folder, "threads.jsonl")).write_text("".join(part), encoding="utf-8")
            timed.append(build_peer("obvious", threads, Path(folder, "index")).seconds)
    start, sample = timed
    whole = start + (sample - start) * sum(map(len, lines)) / sum(map(len, lines[::SAMPLE]))
    other = f"the obvious script, extrapolated from 1 thread in {SAMPLE}"
    yield Row("`rag build-index`", cost.seconds, other, whole)
    yield Row("`rag build-index`", cost.seconds, "its model alone", in_model)
    updated, _ = update_speed.update(options.dump, work / "rag", address(options))
    yield Row("An update of 1% of the threads", updated.seconds, "the build", cost.seconds)


def cold(options: argparse.Namespace) -> Iterator[Row]:
    work, ours = options.work, rags(options)
    commands = {"obvious": [*script("obvious"), "ask", short_peer("obvious", work), QUESTION]}
    for name, rag in ours.items():
        commands[name] = [*rag, "ask", QUESTION, "--index", work / name]
        commands[f"{name} alone"] = [*rag, "ask", QUESTION]
    costs = cold_costs(commands, options.rounds)
    obvious = costs["obvious"].seconds
    for name, suffix, part in (
        ("Cold question, no index", " alone", "seconds"),
        ("Cold question, until the cause", "", "cause_seconds"),
        ("Cold question, the whole answer", "", "seconds"),
    ):
        seconds = getattr(costs[f"rag{suffix}"], part)
        yield Row(name, seconds, "the obvious script", obvious)
        if options.release:
            yield Row(name, seconds, "the release", getattr(costs[f"release{suffix}"], part))
    yield Row(
        "First question, new home", first_question(RAG).seconds, "the obvious script", obvious
    )


def warm(options: argparse.Namespace) -> Iterator[Row]:
    short_peer("txtai", options.work)
    medians = {name: answers(name, options)[1] / 1e3 for name in (*rags(options), "txtai")}
    ours, queries = medians.pop("rag"), options.set / "queries.jsonl"
    for name, seconds in medians.items():
        yield Row("Warm question, median", ours, name.replace("release", "the release"), seconds)
    for name, route in (("The API", "/api/ask"), ("The page", "/page/ask")):
        seconds = latency(options.work / "rag", queries, route)
        yield Row(f"{name}, one client, median", seconds, "Python", ours)


def serve(options: argparse.Namespace) -> Iterator[Row]:
    queries = options.set / "queries.jsonl"
    loads = {
        name: throughput(rag, options.work / name, queries, CLIENTS, options.seconds)
        for name, rag in rags(options).items()
    }
    rate, cpu = loads["rag"]
    name = f"`rag serve`, {CLIENTS} clients: {rate:.0f} answers a second, so one in"
    yield Row(name, 1 / rate, "its CPU time for one", cpu)
    if options.release:
        yield Row(name, 1 / rate, "the release", 1 / loads["release"][0])


def evaluation(options: argparse.Namespace) -> Iterator[Row]:
    index = options.work / "rag"
    cost = measure([*RAG, "eval", options.set, "--no-baselines", "--index", index])
    asking = measure([*script("rag"), "answer", index, options.set / "queries.jsonl"])
    yield Row("`rag eval --no-baselines`", cost.seconds, "asking its queries", asking.seconds)


def first_question(rag: Sequence[object]) -> Cost:
    """Nothing of rag's is stored yet. A model is, so its download is not counted."""
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, RAG_HOME=home):
        return measure([*rag, "ask", QUESTION])


SECTIONS: dict[str, Callable[[argparse.Namespace], Iterator[Row]]] = {
    "build": build,
    "cold": cold,
    "warm": warm,
    "serve": serve,
    "run": interfaces.run,
    "watch": interfaces.watch,
    "fix": interfaces.fix,
    "doctor": interfaces.doctor,
    "notebook": interfaces.notebook,
    "mcp": interfaces.mcp,
    "eval": evaluation,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("dump", "set", "work"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--base-url")
    usual = [*SECTIONS, "growth"]
    parser.add_argument("--only", nargs="+", choices=[*usual, "quality"], default=usual)
    parser.add_argument("--release", type=Path, help="the Python of another rag, to compare with")
    parser.add_argument("--rounds", type=int, default=7, help="of cold questions")
    parser.add_argument("--seconds", type=float, default=15, help="of load on each server")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    os.environ["RAG_HOME"] = str(options.work / "home")
    # Users' Pythons keep their compiled modules, and buffer what they print.
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
        os.environ.pop(name, None)
    if {"build", "cold", "warm", "quality"} & set(options.only):
        cache_models()
    os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    if sections := [name for name in SECTIONS if name in options.only]:
        print("| | rag | Beside | Its time | rag is |\n|---|--:|---|--:|--:|", flush=True)
    for name in sections:
        if name != "build":
            rags(options)
        for row in SECTIONS[name](options):
            print(row, flush=True)
    if "growth" in options.only:
        print()
        growth.main()
    if "quality" in options.only:
        print()
        quality(options)


if __name__ == "__main__":
    main()
