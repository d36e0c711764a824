"""Builds an index's threads once and ten times over, and compares the costs.

    python eval/scale.py build INDEX WORK [TIMES...] [--ray ADDRESS]
    python eval/scale.py ask WORK

The copies are real threads under new ids and titles. Their vectors are stand-ins: the index's real
vectors, drawn at random, with noise. So this measures everything but the model.
TIMES replaces the sizes 1 and 10. With --ray, the workers' CPU time and memory are not counted.
"""

import argparse
import json
import sys
import threading
import time
import zlib
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import psutil
from measuring import QUESTION, RAG, cold_costs, folder_mb, measure

from rag.core.progress import silent
from rag.core.threads import Thread
from rag.embedding.base import Vectors, normalised
from rag.embedding.cluster import cluster_embedder
from rag.embedding.loading import query_embedder
from rag.embedding.spec import TextRole
from rag.indexing.generation import write_generation
from rag.indexing.ingest import ingest
from rag.store.durable import IndexedSource, ThreadStore
from rag.store.folder import claimed
from rag.store.manifest import Recipe, read_manifest
from rag.store.snapshot import Snapshot

SIZES = (1, 10)
NOISE = 0.02


class StandIn:
    description = "stand-in vectors"
    texts_per_job = 1024

    def __init__(self, index: Snapshot) -> None:
        self._real = query_embedder(index.manifest.recipe.model)
        self._vectors = index.vectors
        self.spec = self._real.spec
        self.tokenizer = self._real.tokenizer
        self.seconds = 0.0

    def embed(self, texts: Sequence[str], role: TextRole) -> Vectors:
        if len(texts) == 1:  # The manifest's probe, which asking checks.
            return self._real.embed(texts, role)
        started = time.thread_time()
        chance = np.random.default_rng(zlib.crc32(texts[0].encode()))
        drawn = self._vectors.at(chance.integers(len(self._vectors.passages), size=len(texts)))
        vectors = normalised(drawn + NOISE * chance.standard_normal(drawn.shape, np.float32))
        self.seconds += time.thread_time() - started
        return vectors


def copy_of(thread: Thread, number: int) -> str:
    def moved(text: str | None) -> str | None:
        host = thread.id.partition("/")[0]
        return text and text.replace(host, f"copy{number}.{host}")

    posts = [
        {"url": moved(post.url), "author": post.author, "created_at": post.created_at}
        | {"html" if post.markup == "html" else "text": moved(post.body), "accepted": post.accepted}
        for post in thread.posts
    ]
    title = f"{thread.title} copy{number}"
    return json.dumps(
        {"id": moved(thread.id), "url": moved(thread.url), "title": title, "posts": posts}
    )


def watch_memory(samples: list[int], spent: list[float]) -> None:
    """The build's and its workers' together. The system's own peak is of one process."""
    build = psutil.Process()
    while True:
        with suppress(psutil.NoSuchProcess):
            samples.append(sum(each.memory_info().rss for each in (build, *build.children())))
        spent[0] = time.thread_time()
        time.sleep(0.5)


def build_one(index: Snapshot, dump: Path, folder: Path, ray: str | None) -> None:
    embedder, samples, sampling, reading = StandIn(index), [0], [0.0], 0.0

    def own_seconds() -> float:
        """Of this process, without the work that only this benchmark does."""
        return time.process_time() - sampling[0] - embedder.seconds

    def read(store: ThreadStore) -> None:
        nonlocal reading
        started, sources = own_seconds(), [IndexedSource(str(dump))]
        ingest(store, sources, index_folder=folder, strict=True, progress=silent, on_ray=bool(ray))
        reading = own_seconds() - started

    threading.Thread(target=watch_memory, args=(samples, sampling), daemon=True).start()
    with claimed(folder), cluster_embedder(ray, embedder, "cpu", "auto") if ray else nullcontext():
        started = own_seconds()
        write_generation(folder, None, Recipe(embedder.spec), embedder, silent, read, bool(ray))
        own = own_seconds() - started
    print(json.dumps([own, reading, max(samples) / 2**20]))


def build(source: Path, work: Path, sizes: Sequence[int], ray: str | None) -> None:
    work.mkdir(parents=True, exist_ok=True)
    print(
        "| Threads | Vectors | CPU s | Not in workers | Of that, reading | Wall s | Peak MB "
        "| With workers | Index |"
    )
    for size in sizes:
        dump, folder = work / f"{size}.jsonl", work / f"index-{size}"
        with dump.open("w", encoding="utf-8") as lines:
            for thread in Snapshot.open(source).store:
                lines.writelines(f"{copy_of(thread, number)}\n" for number in range(size))
        report = work / f"{size}.json"
        command = [sys.executable, __file__, "build-one", source, dump, folder]
        cost = measure([*command, "--ray", ray] if ray else command, report)
        own, reading, all_mb = json.loads(report.read_text())
        dump.unlink()
        counts = read_manifest(folder).counts
        seconds = (cost.cpu_seconds, own, reading, cost.seconds)
        megabytes = (cost.peak_mb, max(all_mb, cost.peak_mb), folder_mb(folder))
        cells = [f"{counts[name]:,}" for name in ("threads", "vectors")]
        cells += [f"{each:,.1f}" for each in seconds] + [f"{each:,.0f}" for each in megabytes]
        print("|", " | ".join(cells), "|", flush=True)


def ask(work: Path) -> None:
    folders = {f"{size}x": work / f"index-{size}" for size in SIZES}
    asking = {name: [*RAG, "ask", QUESTION, "--index", path] for name, path in folders.items()}
    for name, cost in cold_costs(dict(asking), rounds=9).items():
        print(f"Cold question at {name}: {cost.seconds:.3f} s, {cost.peak_mb:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("action", choices=["build", "build-one", "ask"])
    parser.add_argument("rest", nargs="+")
    parser.add_argument("--ray")
    given = parser.parse_args()
    paths = list(map(Path, given.rest))
    if given.action == "build-one":
        build_one(Snapshot.open(paths[0]), paths[1], paths[2], given.ray)
    elif given.action == "build":
        build(paths[0], paths[1], list(map(int, given.rest[2:])) or SIZES, given.ray)
    else:
        ask(*paths)
