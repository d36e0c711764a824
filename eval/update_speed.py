"""Edits 1% of an index's threads in a copy of its dump, and times the update.

    python eval/update_speed.py DUMP INDEX --base-url URL

DUMP holds gzipped threads or Discourse topics, one a line. INDEX was built from it, and is kept.
"""

import gzip
import json
import shutil
import sys
import tempfile
from pathlib import Path

from measuring import RAG, Cost, measure


def edit(path: Path, into: Path) -> None:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        topics = list(map(json.loads, lines))
    for topic in topics[::100]:
        topic["title"] += ", again"
        for post in topic.get("posts", ()):
            field = next(name for name in ("text", "markdown", "html") if name in post)
            post[field] = f"This post was edited. {post[field]}"
        for post in topic.get("post_stream", {}).get("posts", ()):
            post["cooked"] = f"<p>This post was edited.</p>{post['cooked']}"
    into.write_bytes(gzip.compress("\n".join(map(json.dumps, topics)).encode(), 1))


def update(dump: Path, index: Path, flags: list[str]) -> tuple[Cost, str]:
    """With what the build printed."""
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        shutil.copytree(index, work / "index")
        (work / "dump").mkdir()
        for path in dump.glob("*.jsonl.gz"):
            edit(path, work / "dump" / path.name)
        sources = [work / "dump", "--remove", dump, *flags]
        cost = measure([*RAG, "build-index", *sources, "--index", work / "index"], work / "report")
        return cost, (work / "report").read_text()


if __name__ == "__main__":
    cost, report = update(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
    print(f"{report}Updated in {cost.seconds:.1f} s: {cost.cpu_seconds:.1f} s of CPU.")
