"""rag behind the peers' protocol, and commands that report where their time went."""

import json
import sys
import time
from pathlib import Path
from typing import Any

from protocol import Search, serve

from rag import Assistant


def load(folder: Path) -> Search:
    assistant = Assistant.open(folder)

    def search(text: str, accepted_only: bool) -> list[str]:
        answer = assistant.ask(text, 10, "accepted" if accepted_only else "any")
        return [result.id for result in answer.results]

    return search


def timed_build() -> None:
    from rag.cli import main
    from rag.embedding.onnx import OnnxEmbedder

    spans: dict[str, list[float]] = {"seconds": [], "cpu_seconds": []}

    def clocked(name: str, clock: Any, into: list[float]) -> None:
        original = getattr(OnnxEmbedder, name)

        def wrapper(*arguments: Any) -> Any:
            started = clock()
            try:
                return original(*arguments)
            finally:
                into.append(clock() - started)

        setattr(OnnxEmbedder, name, wrapper)

    clocked("embed", time.perf_counter, spans["seconds"])
    clocked("_run", time.thread_time, spans["cpu_seconds"])
    try:
        main()
    finally:
        print(json.dumps({name: sum(times) for name, times in spans.items()}))


def timed_fix() -> None:
    """Prints the seconds that the job ran in each trial."""
    from rag.cli import main
    from rag.repair.runner import Runner

    seconds, original = [], Runner.run

    def run(*arguments: Any) -> Any:
        trial = original(*arguments)
        seconds.append(trial.seconds)
        return trial

    Runner.run = run
    try:
        main()
    except SystemExit as stop:
        if not stop.code:  # Only a proved change counts.
            print(json.dumps(seconds))
        raise


if __name__ == "__main__":
    if sys.argv[1] == "build-index":
        timed_build()
    elif sys.argv[1] == "fix":
        timed_fix()
    else:
        serve(None, load)
