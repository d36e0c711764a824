"""`--online`: looks for an error in the issues of the libraries that it passed through."""

import logging
import re

from rag.environment.api_changes import libraries_defining
from rag.environment.repositories import BY_MODULE
from rag.errors import RagError
from rag.retrieval.online.kept import kept_folder
from rag.retrieval.online.public_words import public_words
from rag.sources.github.fetching.search import search
from rag.tracebacks import Error

log = logging.getLogger(__name__)

_FEWEST_WORDS = 2
_NO_ERROR = "only errors are searched there, and no error was found in this text"
_CLASS = re.compile(r"\b[A-Z][a-z]+[A-Z]\w*")


def search_online(error: Error | None) -> None:
    """Saves the issues that it finds in `kept_folder()`. A failure is only a warning."""
    libraries = _libraries(error) if error else []
    words = public_words(error.type, error.signature, libraries) if error else []
    if len(words) < _FEWEST_WORDS:
        reason = "this error has too few words that are safe to share"
        log.warning("Nothing was sent to GitHub, because %s.", reason if error else _NO_ERROR)
        return
    try:
        search(words, list(dict.fromkeys(BY_MODULE[each] for each in libraries)), kept_folder())
    except RagError as failure:
        log.warning("The search on GitHub did not finish: %s", failure)


def _libraries(error: Error) -> list[str]:
    """The one that raised, the one that the user called, then others. Failing all, PyTorch."""
    modules = (frame.package for frame in error.frames if frame.package)
    passed = list(dict.fromkeys(each for each in reversed(list(modules)) if each in BY_MODULE))
    # A failed import or a wrong keyword has no frame in its library, but names it or its class.
    named = re.findall(r"\w+", f"{error.type or ''} {error.signature}")
    owners = (libraries_defining(name) for name in _CLASS.findall(error.signature))
    mentioned = [each for each in named if each in BY_MODULE]
    mentioned += [found[0] for found in owners if len(found) == 1]
    return list(dict.fromkeys([*passed[:1], *passed[:0:-1], *mentioned])) or ["torch"]
