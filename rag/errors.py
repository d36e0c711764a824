"""The one exception that callers are expected to handle."""


class RagError(Exception):
    """An expected failure. Its message is one line that names the cause and the remedy."""


def first_line(error: BaseException) -> str:
    """Another library's complaint, short enough to quote inside a one-line message."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(".") if lines else type(error).__name__
