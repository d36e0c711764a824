"""A file or a paste that the page hands over: a report to show, or a text to ask about."""

import io
from dataclasses import replace

from rag.core.text import decode
from rag.errors import RagError
from rag.fronts.saved_report import MOST_REPORT_BYTES, saved_answer
from rag.fronts.web.views import View, answer_view
from rag.results import Answer
from rag.tracebacks import parse
from rag.tracebacks.reading import EMPTY_FILE, read_paste


def upload_view(content: bytes) -> View:
    text = read_paste(io.BytesIO(content), may_be_empty=True)
    if not text:
        raise RagError(EMPTY_FILE)
    if answer := saved_answer("".join(decode([content[:MOST_REPORT_BYTES]]))):
        return {"report": _report_view(answer)}
    paste = parse(text)
    has_failure = bool(paste.ranks or (paste.error and paste.error.kind != "warning"))
    return {"text": text, "has_failure": has_failure}


def _report_view(answer: Answer) -> View:
    if not (answer.error or answer.causes or answer.observed or answer.ranks):
        raise RagError("The report holds no failure: rag found nothing wrong with that job.")
    known = {each.id for each in answer.results}
    causes = [
        replace(cause, threads=[name for name in cause.threads if name in known])
        for cause in answer.causes
    ]
    # Only what this server found may go to its language model.
    return answer_view(replace(answer, causes=causes)) | {"is_report": True, "can_summarize": False}
