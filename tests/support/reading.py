"""Reading a source the way a build does."""

from rag.sources.files import find_files
from rag.sources.reader import Skipped, read_source


def read(source, base_url=None):
    return [item for _, item in read_source(str(source), find_files(str(source)), base_url)]


def outline(source, base_url=None):
    """Each thread's id, and each skip's reason, position and whether it is damage."""
    return [
        (item.reason, item.position, item.broken) if isinstance(item, Skipped) else item.id
        for item in read(source, base_url)
    ]
