"""Give their lines back to tracebacks that were stored as JSON or Python strings."""

import re

from rag.core.patterns import lazy

JSON_STRING = r'"(?:[^"\\\n]|\\.)*+"'
MAX_NESTING = 2  # a log record may hold another record as a string

_ESCAPE = lazy(r"\\(u[\da-fA-F]{4}|x[\da-fA-F]{2}|[nrt\"'\\/])")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_ITEM = lazy(JSON_STRING)
_STRING = lazy(rf"((?<!\\){JSON_STRING}|(?<=[ (\[=b])'(?:[^'\\\n]|\\.)*+')[,)\]}}]*+")
_ESCAPED_TRACEBACK = lazy(r"\\n(?: +File |Traceback \()|call last\):?(?:\\+r)?\\+n")
_DOCKER_RECORD = lazy(rf'^\{{"log": ?({JSON_STRING}), ?"stream".*\n?', re.MULTILINE)
_FRAME_LIST = lazy(
    rf'"(?:traceback|stack_?trace|stack)": ?\[((?:\s*+{JSON_STRING},?)++)\s*+\]', re.IGNORECASE
)
# VS Code's "Copy Cell Output" is JSON, but with real line breaks in its strings.
_CELL_OUTPUT = lazy(
    r'\{\s*+"name": "\w++",\s*+"message": "(?:[^"\\]|\\.)*+",\s*+'
    r'"stack": "((?:[^"\\]|\\.)++)"\s*+\}'
)


def unescape(text: str) -> str:
    """Unlike `json.loads`, this also takes a Python string, or one that was cut off."""
    return _ESCAPE.sub(_character, text)


def expand_tracebacks(text: str) -> str:
    if '{"log":' in text:
        text = _DOCKER_RECORD.sub(lambda found: unescape(found[1][1:-1]), text)
    if '"stack": "' in text:
        text = _CELL_OUTPUT.sub(lambda found: f"\n{unescape(found[1])}\n\n", text)
    if '": [' in text or '":[' in text:
        text = _FRAME_LIST.sub(_listed_lines, text)
    for _ in range(MAX_NESTING):
        if "\\n" not in text or not _ESCAPED_TRACEBACK.search(text):
            return text
        text = _STRING.sub(_expanded, text)
    # What is left has lost a quote, so the whole line is taken for the string.
    lines = text.split("\n")
    return "\n".join(unescape(line) if "\\n  File " in line else line for line in lines)


def _character(found: re.Match[str]) -> str:
    code = found[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)


def _expanded(string: re.Match[str]) -> str:
    if not _ESCAPED_TRACEBACK.search(string[0]):
        return string[0]
    return f"\n{unescape(string[1][1:-1])}\n\n"


def _listed_lines(found: re.Match[str]) -> str:
    lines = (unescape(item[1:-1]).rstrip("\n") for item in _ITEM.findall(found[1]))
    return "\n".join(["", *lines, "", ""])
