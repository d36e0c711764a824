"""A file or a paste that the page hands over: a report to show, or a text to ask about."""

import io

from rag.core.text import decode
from rag.errors import RagError
from rag.fronts.saved_report import MOST_REPORT_BYTES, saved_failure
from rag.fronts.web.views import View, answer_view
from rag.tracebacks import parse
from rag.tracebacks.reading import EMPTY_FILE, read_paste


def upload_view(content: bytes) -> View:
    text = read_paste(io.BytesIO(content), may_be_empty=True)
    if not text:
        raise RagError(EMPTY_FILE)
    if answer := saved_failure("".join(decode([content[:MOST_REPORT_BYTES]]))):
        # Only what this server found may go to its language model.
        return {"report": answer_view(answer) | {"is_report": True, "can_summarize": False}}
    paste = parse(text)
    has_failure = bool(paste.ranks or (paste.error and paste.error.kind != "warning"))
    return {"text": text, "has_failure": has_failure}
