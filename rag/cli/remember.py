"""rag remember"""

import sys
from pathlib import Path

import click

from rag.cli import options
from rag.cli.output import say
from rag.cli.pasted import read_pasted
from rag.core.text import printable
from rag.errors import RagError


@click.command()
@click.argument("text", nargs=-1, metavar="[TEXT | -]")
@click.option("--fix", required=True, metavar="TEXT", help="What fixed it, in Markdown.")
@options.files
@click.option("--to", type=options.PATH, metavar="DIR", help="A folder that your team shares.")
def remember(text: tuple[str, ...], fix: str, files: tuple[Path, ...], to: Path | None) -> None:
    """Save an error with its fix, for the next time.

    \b
      rag remember --fix "Ask for the a100 partition: the others have no GPU."
      rag remember --file slurm-1234.out --fix "Purge /scratch." --to ~/team/notes

    With no error given, it is that of the last `rag ask` or `rag run`.
    """
    from rag.core.redaction import PLACEHOLDER, secrets_in, without_secrets
    from rag.rules.team.remembering import last_wording, save_note

    if not fix.strip():
        raise RagError("--fix is empty. Say what fixed the error.")
    given = text or files or _is_piped()
    pasted = read_pasted(text, files) if given else last_wording()
    # What has a label in one text may stand bare in the other.
    known = secrets_in(pasted) | secrets_in(fix)
    wording = without_secrets(_wording(pasted) if given else pasted, known)
    kept = without_secrets(fix, known)
    path = save_note(wording, kept, to)
    print(printable(f"Saved {path}\n\n{path.read_text(encoding='utf-8')}"), end="")
    if kept != fix:
        say(f"A secret in the fix was replaced with {PLACEHOLDER}. To undo that, edit the note.")
    if PLACEHOLDER in wording:
        say(f"A secret in the error was replaced with {PLACEHOLDER}, which matches any value.")


def _is_piped() -> bool:
    return bool(sys.stdin and not sys.stdin.isatty() and sys.stdin.buffer.peek(1))  # type: ignore[union-attr]


def _wording(text: str) -> str:
    from rag.results import UnderstoodError
    from rag.rules.team.remembering import wording_of
    from rag.tracebacks import parse

    paste = parse(text)
    if paste.error is None and (not paste.text or "\n" in paste.text):
        raise RagError("No error was found in that text. Give the one line that states it.")
    return wording_of(paste.error or UnderstoodError(None, paste.text, "", None))
