"""How the time of a question grows with its log, its ranks and its source.

    python eval/growth.py

Each input is made at three sizes, a factor of ten apart. The CPU time is that of reading and asking
in a process that has asked before, so that start-up cannot hide the growth.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measuring import QUESTION

from rag.assistant import Assistant
from rag.cli.pasted import read_pasted
from rag.core.settings import Settings

STEP = "step 1200 | loss 2.3141 | lr 3.0e-04 | Error: 0.13 | 1,204 tokens/s | eta 0:41:07\n"
HELPER = """
def helper{n}(x, size=400):
    layer = nn.Linear(size, 10)
    x = x.view(x.size(0), -1)
    return layer(x)
"""
TRAINING = """
model = nn.Linear(400, 10)
x = torch.rand(32, 256)
y = model(x)
"""


def traceback(file: object = "train.py", line: int = 4, prefix: str = "") -> str:
    frame = f'  File "{file}", line {line}, in <module>'
    lines = ["Traceback (most recent call last):", frame, "    y = model(x)", QUESTION]
    return "".join(f"{prefix}{each}\n" for each in lines)


def written(file: Path, text: str) -> Path:
    file.write_text(text)
    return file


def long_log(folder: Path, megabytes: int) -> list[Path]:
    return [written(folder / "log", STEP * (megabytes * 10**6 // len(STEP)) + traceback())]


def ranks_in_one_log(folder: Path, ranks: int) -> list[Path]:
    tracebacks = (traceback(prefix=f"[rank{rank}]: ") for rank in range(ranks))
    return [written(folder / "log", "".join(tracebacks))]


def log_for_each_rank(folder: Path, ranks: int) -> list[Path]:
    return [
        written(folder / f"{rank}.log", STEP * 100 + traceback(prefix=f"[rank{rank}]: "))
        for rank in range(ranks)
    ]


def waiting_ranks(folder: Path, ranks: int) -> list[Path]:
    """As `rag run` reports a stall on each node of eight."""
    lines = [
        f"rag: rank {n}-{n + 7} on node{n // 8}: waiting in all_reduce, at train.py:9: step()\n"
        for n in range(8, ranks, 8)
    ]
    late = "rag: rank 0-7 on node0: sleeping, at train.py:5: load()\n"
    return [written(folder / "log", late + "".join(lines))]


def failing(folder: Path, opening: str, end: str = TRAINING) -> list[Path]:
    source = f"import torch\nfrom torch import nn\n{opening}{end}"
    script = written(folder / "train.py", source)
    return [written(folder / "log", traceback(script, source.count("\n")))]


def helpers(lines: int) -> str:
    return "".join(HELPER.format(n=n) for n in range(lines // HELPER.count("\n")))


def imported_files(folder: Path, files: int) -> list[Path]:
    for number in range(files):
        written(folder / f"part{number}.py", f"from torch import nn\n{helpers(300)}")
    return failing(folder, "".join(f"import part{number}\n" for number in range(files)))


def long_script(folder: Path, lines: int) -> list[Path]:
    return failing(folder, helpers(lines))


def one_name_in_a_loop(folder: Path, lines: int) -> list[Path]:
    """Each line may read what any other assigned."""
    branches = "".join(f"    if step == {n}:\n        x = x.relu()\n" for n in range(lines // 2))
    return failing(folder, f"for step in range(9):\n{branches}", end="y = model(x)\n")


Maker = Callable[[Path, int], list[Path]]
INPUTS: dict[str, tuple[Maker, int]] = {
    "MB of log": (long_log, 1),
    "ranks in one log": (ranks_in_one_log, 64),
    "ranks, a log each": (log_for_each_rank, 16),
    "ranks that wait": (waiting_ranks, 128),
    "source files of 300 lines": (imported_files, 2),
    "lines in the failing script": (long_script, 150),
    "lines that assign one name": (one_name_in_a_loop, 150),
}


def cpu_seconds(make: Maker, size: int) -> float:
    """The least of three runs."""
    assistant, times = Assistant(Settings(Path(), use_kept=False), None), []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            logs = make(Path(folder), size)
            started = time.process_time()
            answer = assistant.ask(read_pasted((), logs), read_files=True)
            times.append(time.process_time() - started)
        assert answer.causes[0].key.startswith(("builtin/mat1", "ranks/late")), answer.causes
    return min(times)


def main() -> None:
    print("| Input | CPU, s | Growth |\n|---|--:|--:|")
    for name, (make, least) in INPUTS.items():
        sizes = [least, 10 * least, 100 * least]
        small, middle, large = (cpu_seconds(make, size) for size in sizes)
        print(
            f"| {', '.join(map(str, sizes))} {name} | {small:.3f}, {middle:.3f}, {large:.3f} "
            f"| {middle / small:.1f}x, {large / middle:.1f}x |",
            flush=True,
        )


if __name__ == "__main__":
    main()
