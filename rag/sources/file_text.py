"""A file as a stream of text, whatever its compression and encoding."""

import gzip
import zlib
from collections.abc import Callable, Generator, Iterator
from io import BufferedIOBase, BufferedReader, BytesIO, IncrementalNewlineDecoder
from pathlib import Path

from rag.core.text import decode
from rag.errors import first_line
from rag.sources.skipped import Unreadable, cut_off

CHUNK_BYTES = 1 << 18
# Forum JSON shrinks about tenfold; gzip's ceiling, which a bomb is near, is a thousandfold.
MAX_EXPANSION = 250
EXPANSION_ALLOWANCE = 8 << 20


def read_text(
    path: Path, on_offset: Callable[[int], None] | None = None, content: bytes | None = None
) -> Generator[str, None, None]:
    """Pieces of the text, with \\n line ends. Raises Unreadable after the last readable piece.

    Given the file's `content`, it leaves the disk alone.
    """
    newlines = IncrementalNewlineDecoder(None, translate=True)
    try:
        with _open(path, content) as file:
            yield from map(newlines.decode, decode(_read_bytes(file, on_offset)))
    except EOFError:
        raise cut_off() from None
    except (gzip.BadGzipFile, zlib.error) as error:
        detail = f"The gzip data is damaged ({first_line(error)}). Download the file again."
        raise Unreadable("damaged gzip", detail, broken=True) from None
    except OSError as error:
        detail = f"{first_line(error)}. Check that the file exists and that you may read it."
        raise Unreadable("unreadable file", detail, broken=True) from None


def _open(path: Path, content: bytes | None) -> BufferedReader:
    return path.open("rb") if content is None else BufferedReader(BytesIO(content))


def _read_bytes(file: BufferedReader, on_offset: Callable[[int], None] | None) -> Iterator[bytes]:
    stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    size = 0
    for piece in _pieces(stream):
        size += len(piece)
        if size > max(EXPANSION_ALLOWANCE, MAX_EXPANSION * file.tell()):
            detail = (
                f"It unpacks to over {MAX_EXPANSION} times its size, which no dump does. "
                "If you trust it, unpack it first."
            )
            raise Unreadable("gzip bomb", detail, broken=True)
        if on_offset:
            on_offset(file.tell())
        yield piece


def _pieces(stream: BufferedIOBase) -> Iterator[bytes]:
    """Unlike read(), this hands over what came before a fault in a gzip stream."""
    piece = bytearray()
    try:
        while more := stream.read1(CHUNK_BYTES):
            piece += more
            if len(piece) >= CHUNK_BYTES:
                yield bytes(piece)
                piece.clear()
    except (EOFError, OSError, zlib.error):
        if piece:
            yield bytes(piece)
        raise
    yield bytes(piece)
