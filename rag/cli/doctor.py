"""rag doctor"""

from dataclasses import asdict
from pathlib import Path

import click

from rag.cli import options
from rag.cli.output import print_json

_FINDINGS = 1


@click.command()
@click.argument(
    "paths", nargs=-1, metavar="[PATH]...", type=click.Path(exists=True, path_type=Path)
)
@click.option("--python", metavar="PATH", help="The interpreter or environment.  [default: active]")
@options.json
def doctor(paths: tuple[Path, ...], python: str | None, json: bool) -> int:
    """Check an environment, and say how to mend it.

    With files or folders, it also finds the removed APIs that their code uses.

    Changes nothing. Exits 0 when all is sound, 1 on findings and 2 on a failure.

    \b
    rag doctor
    rag doctor train.py src/
    rag doctor --python ~/project/.venv --json
    """
    from rag.diagnosis.doctor import examine
    from rag.diagnosis.doctor.sources import removed_apis
    from rag.environment.interpreter import Interpreter
    from rag.fronts.terminal import Terminal
    from rag.fronts.wording import counted

    interpreter = Interpreter.active() if python is None else Interpreter.at(python)
    outdated = list(removed_apis(paths, interpreter.program)) if paths else []
    environment, causes = examine(interpreter)
    causes += outdated
    if json:
        print_json({"environment": asdict(environment), "causes": [asdict(c) for c in causes]})
        return _FINDINGS if causes else 0
    torch = environment.packages.get("torch")
    parts = [f"Python {environment.python}", *([f"torch {torch}"] if torch else [])]
    parts += [gpu.name for gpu in environment.gpus] or ["no NVIDIA GPU found"]
    verdict = counted(len(causes), "finding") if causes else "All is sound"
    terminal = Terminal()
    terminal.line(f"{verdict} in {interpreter.program}: {', '.join(parts)}.")
    for cause in causes:
        terminal.line()
        terminal.cause(cause)
    return _FINDINGS if causes else 0
