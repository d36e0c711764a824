"""The one exception that callers are expected to handle."""

_LONGEST = 200


class RagError(Exception):
    """An expected failure. Its message is one line that names the cause and the remedy."""


def first_line(error: BaseException) -> str:
    """Another library's complaint, short enough to quote inside a one-line message."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    lines = str(error).strip().splitlines()
    line = lines[0].rstrip(".") if lines else type(error).__name__
    return line if len(line) <= _LONGEST else f"{line[:_LONGEST].rsplit(' ', 1)[0]}…"
