"""Other people's text: decoded from bytes, and made safe to store and to print."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from rag.core.patterns import lazy
from rag.errors import RagError

# Every block given to `decode` but the last should be at least this long.
HEAD_BYTES = 4096

_SURROGATE = lazy("[\ud800-\udfff]")
# Control characters but tab and newline, and the marks that reorder text.
_UNSAFE = lazy("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# In pairs, so that UTF-16 stays aligned.
_LEADING_NULS = re.compile(rb"(?:\0\0)*+")
# Without these, the detector would take a short text, or one with a hole of NULs, for UTF-16.
_ALTERNATE_NULS = re.compile(rb"\0[^\0]\0[^\0]")
# The detector takes a terminal's colours and backspaces for signs of a wrong encoding.
_HIDE_TERMINAL_CODES = bytes.maketrans(b"\x1b\x08", b"  ")


def decode(blocks: Iterable[bytes]) -> Iterator[str]:
    """A stream of UTF-8, UTF-16 or Windows-1252 as text. Other bytes become U+FFFD.

    NULs at the start, which log rotation leaves, are dropped. So is every byte-order mark,
    since files joined with `cat` have one at each seam.
    """
    blocks = iter(blocks)
    for block in blocks:
        head = _LEADING_NULS.sub(b"", block, count=1)
        if not head.isascii() or _ALTERNATE_NULS.search(head):
            break
        # ASCII says nothing about the encoding of what follows it.
        if head:
            yield head.decode()
    else:
        return
    for text in codecs.iterdecode(chain([head], blocks), _encoding(head), "replace"):
        yield text.replace("\ufeff", "")


def _encoding(head: bytes) -> str:
    if len(head) >= HEAD_BYTES:
        # Half a character would rule out the right encoding, so end at a space, on an even byte.
        head = head[: (max(head.rfind(b" "), head.rfind(b"\n")) + 1) // 2 * 2]
    unmarked_utf_16 = ["utf_16_le", "utf_16_be"] if _ALTERNATE_NULS.search(head) else []
    # Valid UTF-8 is not left to a guess, which takes some of it for Windows-1252.
    if not unmarked_utf_16 and head.decode(errors="ignore").encode() == head:
        return "utf_8"
    from charset_normalizer import from_bytes

    match = from_bytes(
        head.translate(_HIDE_TERMINAL_CODES),
        cp_isolation=["utf_8", "utf_16", "cp1252", *unmarked_utf_16],
        threshold=1,
        preemptive_behaviour=False,
    ).best()
    return match.encoding if match else "utf_8"


def without_surrogates(text: str) -> str:
    """JSON and command lines can carry half a surrogate pair, which nothing can encode."""
    try:
        text.encode()  # Far quicker than searching.
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text)
    return text


def require_utf_8(path: object) -> None:
    """SQLite, tantivy and ONNX Runtime take a path only as text."""
    if _SURROGATE.search(str(path)):
        shown = without_surrogates(str(path))
        raise RagError(f"The path {shown} is not valid UTF-8. Rename it, or name a link to it.")


def printable(text: str) -> str:
    return _UNSAFE.sub("", without_surrogates(text))
