"""%rag"""

import io
import json
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand
from IPython.display import display

from rag.errors import RagError, first_line
from rag.fronts.markdown import answer_markdown
from rag.fronts.notebook.asking import ask
from rag.fronts.notebook.html import answer_html
from rag.fronts.notebook.later_cells import changed_since
from rag.fronts.notebook.live_frames import inspect_live, with_cell_names
from rag.fronts.notebook.options import split_options
from rag.fronts.terminal import Terminal
from rag.results import Answer, Summary, SummaryPart

_NO_ERROR = "The cell raised no error."


class Explainer:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        # The options that each failing cell is explained with, while that is on.
        self._automatic: list[str] | None = None

    def register(self) -> None:
        @no_var_expand  # A traceback's braces and dollar signs are not expressions to evaluate.
        def rag(line: str, cell: str | None = None) -> None:
            """Say why a cell failed, and what to change.

            %rag            explain the last exception, from its live frames
            %rag some text  ask; with %%rag, the cell is the text
            %rag auto       explain each failing cell from now on; %rag auto off stops
            %rag watch      check training for faults that raise nothing; %rag watch off stops

            The options of `rag ask` come before the text, as in `%rag -k 1 --all`.
            """
            options, text = split_options(line)
            self._run(options, f"{text}\n{cell or ''}".strip())

        self._shell.register_magic_function(rag, magic_kind="line_cell")
        self._shell.events.register("post_run_cell", self._after_cell)

    def unregister(self) -> None:
        self._shell.events.unregister("post_run_cell", self._after_cell)

    def _run(self, options: list[str], text: str) -> None:
        mode = "".join(text.split()[:1])
        later, switch = split_options(text.removeprefix(mode))
        if mode == "auto" and switch in ("", "on", "off"):
            self._automatic = None if switch == "off" else options + later
            print(f"rag: explaining failing cells is {'off' if switch == 'off' else 'on'}.")
        elif mode == "watch" and switch in ("", "on", "off"):
            self._watch(switch != "off", options + later)
        elif text or "--file" in options:
            _show(_answer(text, options), options, text)
        elif error := getattr(sys, "last_value", None):
            _show(self._explain(error, options), options, _printed(error))
        else:
            print("rag: No cell has failed yet. To ask, use `%rag some text`.", file=sys.stderr)

    def _watch(self, is_on: bool, options: list[str]) -> None:
        from rag.fronts.notebook.watching import watch_of

        def show(inspection: dict[str, Any]) -> None:
            answer = _answer(_NO_ERROR, ["--python", sys.executable, *options], inspection)
            # The source may show a finding to be harmless.
            if answer and any(cause.origin == "watch" for cause in answer.causes):
                cited = {thread for cause in answer.causes for thread in cause.threads}
                answer = replace(answer, results=[x for x in answer.results if x.id in cited])
                _show(with_cell_names(answer, self._shell), options)

        try:
            watch_of(self._shell).switch(show if is_on else None)
        except ImportError:
            print("rag: The watch needs torch, which this kernel cannot import.", file=sys.stderr)
        else:
            print(f"rag: watching training is {'on' if is_on else 'off'}.")

    def _after_cell(self, result: Any) -> None:
        """IPython has shown the error by now, so the answer comes below it."""
        error = result and (result.error_in_exec or result.error_before_exec)
        is_fault = isinstance(error, Exception) and not isinstance(error, UsageError)
        if is_fault and self._automatic is not None:
            answer = self._explain(error, self._automatic)
            if answer and (answer.causes or answer.observed):
                _show(answer, self._automatic, _printed(error))

    def _explain(self, error: BaseException, options: list[str]) -> Answer | None:
        printed = _printed(error)
        if changed := changed_since(error, self._shell):
            print(
                f"rag: A later cell changed {', '.join(changed)}, so no variables were read. "
                "For a fuller answer, run the failing cell again, then %rag.",
                file=sys.stderr,
            )
        inspection = None if changed else inspect_live(error, printed, self._shell)
        answer = _answer(printed, ["--python", sys.executable, *options], inspection)
        return answer and with_cell_names(answer, self._shell)


def _printed(error: BaseException) -> str:
    return "".join(traceback.format_exception(error))


def _answer(
    text: str, options: list[str], inspection: dict[str, Any] | None = None
) -> Answer | None:
    """Never raises: that would replace the user's exception as the last one."""
    try:
        return ask(text, [each for each in options if each != "--markdown"], inspection)
    except (RagError, OSError) as error:
        reason = error if isinstance(error, RagError) else first_line(error)
        print(f"rag: {reason}", file=sys.stderr)
        return None


def _show(answer: Answer | None, options: list[str], asked: str = "") -> None:
    if answer is None:
        return
    if "--json" in options:
        print(json.dumps(answer.to_dict(), indent=2))
        return
    if "--markdown" in options:
        print(answer_markdown(answer, asked))
        return
    plain = io.StringIO()
    Terminal(plain, plain=True).answer(answer, "--all" in options)
    shown = {"text/plain": plain.getvalue()}
    if "--explain" not in options:  # The HTML has no place for the scores.
        shown["text/html"] = answer_html(answer)
    display(shown, raw=True)  # type: ignore[no-untyped-call]
    if summary := answer.summary:
        Terminal(sys.stdout, plain=True).summary(lambda on_part: _replayed(summary, on_part))


def _replayed(summary: Summary, on_part: Callable[[SummaryPart], None]) -> Summary:
    for part in summary.parts:
        on_part(part)
    return summary
