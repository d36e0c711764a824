from typing import BinaryIO

from rag.errors import RagError


def read_paste(stream: BinaryIO) -> str:
    text = stream.read().decode("utf-8-sig", "replace")
    if not text.strip():
        raise RagError("The input is empty. Paste a traceback, or pipe one in.")
    return text
