"""On Windows, Python writes any character to a console, but only the local code page to a pipe."""

import codecs
from collections.abc import Mapping


def console_variables(environment: Mapping[str, str], to_console: bool) -> dict[str, str]:
    """What makes a Python encode for our pipe as it would have for its standard output."""
    if not to_console or environment.get("PYTHONLEGACYWINDOWSSTDIO"):
        return {}
    # For a console, Python takes only the error handler from this variable.
    errors = environment.get("PYTHONIOENCODING", "").partition(":")[2]
    return {"PYTHONIOENCODING": f"utf-8:{errors or 'surrogateescape'}"}


class ConsoleDecoder:
    """Reads UTF-8, and what is not UTF-8 as the console would: other programs write that."""

    def __init__(self, code_page: str) -> None:
        self._code_page = code_page
        self._decoder = codecs.getincrementaldecoder("utf-8")()

    def decode(self, piece: bytes) -> str:
        try:
            return self._decoder.decode(piece)
        except UnicodeDecodeError as error:
            self._decoder.reset()
            return error.object.decode(self._code_page, "replace")
