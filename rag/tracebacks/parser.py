import re

from rag.tracebacks.model import Error, Paste
from rag.tracebacks.signatures import mask


def parse(text: str) -> Paste:
    text = re.sub(r"\x1b\[[\d;]*m", "", text[-200_000:])
    pattern = re.compile(r"\b([\w.]{0,80}(?:Error|Exception)): (.+)")
    errors = tuple(
        Error(found[1], found[2], mask(found[2])[:300], "exception", (), None)
        for found in pattern.finditer(text)
    )[:8]
    prose = [line for line in text.splitlines() if line[:1].isalpha() and not pattern.search(line)]
    return Paste(errors[0] if errors else None, errors, "\n".join(prose), "", text)
