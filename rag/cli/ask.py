"""rag ask"""

import os
from functools import partial
from json import load
from pathlib import Path
from typing import BinaryIO

import click

from rag.cli import options
from rag.cli.output import NO_MATCH, print_json, say
from rag.cli.pasted import read_pasted
from rag.core.settings import load_settings
from rag.errors import RagError
from rag.fronts.wording import NOTES_HINT, can_summarize, forum_hint, status_hint
from rag.rules.team.last_error import forget_last


@click.command()
@click.argument("text", nargs=-1, metavar="[TEXT | -]")
@options.files
@options.k
@options.status
@options.summarize
@options.language_model
@click.option("--explain", is_flag=True, help="Show how each score adds up.")
@options.everything
@options.online
@options.python
@click.option("--inspection", type=click.File("rb"), hidden=True)
@options.json
@options.markdown
@options.index_and_config
def ask(
    text: tuple[str, ...],
    files: tuple[Path, ...],
    summarize: bool,
    explain: bool,
    everything: bool,
    python: Path | None,
    inspection: BinaryIO | None,
    json: bool,
    markdown: bool,
    index: Path | None,
    config: Path | None,
    **flags: object,
) -> int:
    """Say why this failed, and what to change.

    \b
      rag ask "RuntimeError: CUDA out of memory"
      python train.py 2>&1 | rag ask
      rag ask --file slurm-1234.out --json

    Exits 0 if it has a cause, 1 if it has none, and 2 on a failure of its own.
    """
    if json and markdown:
        raise RagError("Both --json and --markdown were given. Give one of them.")
    settings = load_settings(index, config).overridden(**flags)
    forget_last()
    paste = read_pasted(text, files)
    # NumPy would start a thread for each core, and they spin while the model loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from rag.assistant import open_assistant
    from rag.fronts.saved_report import opens_as_report, saved_failure
    from rag.fronts.terminal import Terminal
    from rag.rules.team.remembering import keep_last

    assistant = open_assistant(settings, for_one_question=True)
    terminal = Terminal()
    # What is shown of an inspection's values depends on all the causes.
    prints_early = not (json or markdown or inspection)
    summarize = summarize or bool(flags["llm"] or flags["llm_url"])
    is_report = len(files) < 2 and opens_as_report(paste)
    saved = saved_failure(paste) if is_report else None
    if saved:
        say("This is a report, shown as it was written. Read a command in it before you run it.")
    answer = saved or assistant.ask(
        paste,
        summarize=summarize and json,
        explain=explain,
        read_files=True,
        python=python,
        online=settings.online,
        inspection=load(inspection) if inspection else None,
        on_cause=partial(terminal.opening, everything=everything) if prints_early else None,
    )
    keep_last(answer.error)
    if json:
        print_json(answer.to_dict())
    elif markdown:
        from rag.fronts.markdown import answer_markdown

        print(answer_markdown(answer, paste))
    else:
        terminal.answer(answer, everything)
        if summarize and can_summarize(answer):
            terminal.summary(lambda on_part: assistant.summarize(paste, answer, on_part))
        if not (saved or assistant.has_index or settings.online):
            say(NOTES_HINT)
        if hint := status_hint(answer, assistant.has_index, settings.status):
            say(hint)
    if settings.online and (hint := forum_hint(answer)):
        say(hint)
    return 0 if answer.causes else NO_MATCH
