"""A remedy that the exception itself states, which is easy to miss in a long message."""

import re

from rag.core.findings import Basis, Finding
from rag.core.guards import with_risks
from rag.core.patterns import lazy
from rag.environment.stack import MODULES
from rag.evidence.failure import Failure
from rag.results import Cause
from rag.rules.installs import install_functions

_SENTENCE_END = lazy(r"(?<=[.!?])\s+(?=[A-Z`'\"])|\n+")
_REMEDY = lazy(
    r"(?:^|[,;:] )(?:(?:please|try(?: to)?|consider"
    r"|you (?:can|should|must|may|might|need to|have to)"
    r"(?: (?:want|need) to)?|make sure to|either) )*"
    r"(?:us(?:e|ing)|set(?:ting)?|pass(?:ing)?|(?:re|un)?install(?:ing)?|upgrad(?:e|ing)"
    r"|updat(?:e|ing)|run(?:ning)?|call(?:ing)?|add(?:ing)?|remov(?:e|ing)|(?:in|de)creas(?:e|ing)"
    r"|reduc(?:e|ing)|specify|provide|enable|disable|convert|cast|make sure|ensure)\b(?<!ing)"
    # Before these, the verb is a noun: "Cast error details", "Call stack".
    r"(?! (?:error|stack|trace|failed)\b)"
    r"|\b(?:try|consider|by) (?:us|sett|pass|install|upgrad|runn|call|add|increas|decreas|reduc)ing"
    r"|\bdid you (?:mean|forget)|\bpip install\b",
    re.IGNORECASE,
)
_NO_REMEDY = lazy(r"report|file an issue|open an issue|debug|TORCH_LOGS|documentation", re.I)
# Python suggests by spelling alone, and a private namesake skips what the public one did.
_PRIVATE_NAME = lazy(r"did you mean:? \W?(?:[\w.]*\.)?_", re.I)
_PIP = r"(?:[!%]|python3? -m |uv )?\b(?:pip3?|conda) install "
_STACK = "|".join(MODULES).replace("-", "[-_]")
# Without backticks, a command ends before the first word that is no option or known package.
_INSTALL = lazy(
    rf"`{_PIP}([^`]+)`|{_PIP}((?:-\S+ )*\S+(?: ['\"]?(?:-|https?:|(?:{_STACK})\b)\S*)*)(?<![.,;)])"
)
_MOST_CHARACTERS = 450


def stated_remedy(failure: Failure) -> list[Finding]:
    message = failure.paste.error.message.strip() if failure.paste.error else ""
    sentences = [" ".join(each.split()) for each in _SENTENCE_END.split(message)]
    remedies = [
        each
        for at, each in enumerate(sentences)
        # The opening words are the complaint, even if they read as an order: "Call failed".
        if _REMEDY.search(each, 0 if at else 1)
        and not (_NO_REMEDY.search(each) or _PRIVATE_NAME.search(each))
    ]
    if not remedies:
        return []
    said = " ".join(remedies)
    # A message's own command knows nothing of this environment, and `-U` may break it.
    quoted = _INSTALL.sub(_in_words, said)[:_MOST_CHARACTERS]
    command = _own_command(found, failure) if (found := _INSTALL.search(said)) else ""
    cause = Cause(
        title="The message names its own remedy",
        advice=with_risks(f"It says:\n\n> {quoted}\n\n{command}".rstrip()),
        confidence="low",
        key="rule/stated-remedy",
        check="Make that change and run again. A message can only guess at why it was raised.",
    )
    return [Finding(cause, Basis.STATED, words=said[:_MOST_CHARACTERS])]


def _requested(command: re.Match[str]) -> tuple[list[str], bool]:
    """What an install command names, and whether it upgrades."""
    words = [word.strip("'\"`") for word in (command[1] or command[2]).split()]
    upgrades = "-U" in words or "--upgrade" in words
    return [word for word in words if word and not word.startswith("-")], upgrades


def _in_words(command: re.Match[str]) -> str:
    names, upgrades = _requested(command)
    listed = " ".join(f"`{name}`" for name in names)
    return f"[a command to {'upgrade' if upgrades else 'install'} {listed}]"


def _own_command(command: re.Match[str], failure: Failure) -> str:
    names, upgrades = _requested(command)
    install = install_functions(failure.setup)["install"]
    try:
        plan = install(*names, "--upgrade" if upgrades else "")
    except ValueError:
        # A paste may choose only libraries of the stack.
        return ""
    return plan.markdown("Use this one")
