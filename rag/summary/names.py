"""The names in a piece of code that a reader would look up, and whether a source has them."""

import re
from functools import partial

from rag.analysis.sentences import contains_code

# What is called, the end of a dotted name, a keyword, or a class.
_API_NAME = re.compile(
    r"\b[A-Za-z_]\w*(?=\(|=(?!=))|(?<=\.)[A-Za-z_]\w*\b(?!\.\w)|\b(?:[A-Z]+[a-z]+){2,}\w*"
)
_DOTTED = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+")
# A call whose arguments are only variables or files. Those are anyone's to name.
_PLAIN_CALL = re.compile(r"""(?:\w+ = (?=.*\)$))?(\.?[A-Za-z_][\w.]*)(?:\(([\w ,.='"-]*)\))?""")
_VARIABLE = re.compile(r"""[a-z_]\w*|['"]\w+\.[a-z]{2,4}['"]|\.\.\.|""")
# Before a dot, these are no variable: `torch.repeat` is not `x.repeat`.
_MODULES = frozenset(["torch", "nn", "F", "np", "numpy", "torchvision", "optim", "transforms"])


def api_names(code: str) -> list[str]:
    return _API_NAME.findall(code)


def has_code(text: str, code: str) -> bool:
    """Whether the text has it, but for the names of its variables."""
    if contains_code(text, code):
        return True
    if not (call := _PLAIN_CALL.fullmatch(code)):
        return False
    owner, _, method = call[1].partition(".")
    names = [f".{method}", f"`{method}"] if method and owner not in _MODULES else [call[1]]
    values = [each.strip() for each in (call[2] or "").split(",")]
    fixed = [each for each in values if not _VARIABLE.fullmatch(each)]
    if all(each.lstrip("-").isdigit() for each in values):  # Their order matters.
        fixed = [call[2]]
    has = partial(contains_code, text)
    return any(map(has, names)) and all(map(has, fixed))


def spelt_as_in(text: str, sentence: str) -> str:
    """Models put a module before a name, not always the right one. Only a source's is kept."""

    def shortened(found: re.Match[str]) -> str:
        parts = found[0].split(".")
        endings = (".".join(parts[at:]) for at in range(len(parts) if parts[0] in _MODULES else 0))
        return next((each for each in endings if contains_code(text, each)), found[0])

    return _DOTTED.sub(shortened, sentence)
