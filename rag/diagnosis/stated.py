"""A remedy or a rule that the exception itself states, as an instruction to the user."""

import re
from dataclasses import replace
from textwrap import shorten

from rag.core.findings import Basis, Finding
from rag.core.guards import risks, with_risks
from rag.core.patterns import lazy
from rag.diagnosis.arguments import (
    call_named_in,
    failing_callee,
    failing_place,
    passed_by_keyword,
    with_keyword,
)
from rag.environment.stack import MODULES
from rag.evidence.failure import Failure
from rag.results import Cause, Change, Location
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
    r"(?! (?:error|stack|trace|failed|of|to)\b)"
    r"|\b(?:try|consider|by) (?:us|sett|pass|install|upgrad|runn|call|add|increas|decreas|reduc)ing"
    r"|\bdid you (?:mean|forget)|\bpip install\b",
    re.IGNORECASE,
)
_NO_REMEDY = lazy(r"report|file an issue|open an issue|debug|TORCH_LOGS|documentation", re.I)
# Python suggests by spelling alone, so `api/` weighs its guess. A private name is never offered.
_GUESSED_NAME = lazy(r"^Did you mean:? '[\w.]+'\?$|(?i:did you mean):? \W?(?:[\w.]*\.)?_")
_PIP = r"(?:[!%]|python3? -m |uv )?\b(?:pip3?|conda) install "
_STACK = "|".join(MODULES).replace("-", "[-_]")
# Without backticks, a command ends before the first word that is no option or known package.
_INSTALL = lazy(
    rf"`{_PIP}([^`]+)`|{_PIP}((?:-\S+ )*\S+(?: ['\"]?(?:-|https?:|(?:{_STACK})\b)\S*)*)(?<![.,;)])"
)
_POLITE = lazy(
    r"(?i)^(?:please,? |either |make sure to |you (?:can|should|must|may|might|need to|have to) "
    r"(?:(?:want|need) to )?)+"
)
_GOT = r"[,.;]? \(?(?:but |however,? )?(?:got|found|received|you passed):? (?P<got>.+?)"
_END = r"(?: instead)?[.!]?$"
_RULES = (
    lazy(
        r"(?P<subject>.{1,80}?) (?:must|should|has to|have to|needs? to|is expected to) "
        rf"(?P<rule>(?:be|have|contain|match|equal) .+?)(?:{_GOT})?{_END}"
    ),
    lazy(rf"[Ee]xpected (?P<subject>.{{1,80}}?) to (?P<rule>(?:be|have) .+?)(?:{_GOT})?{_END}"),
    lazy(rf"(?P<subject>.{{1,80}}?) is not (?P<rule>(?:a multiple of|divisible by) .+?){_END}"),
    lazy(rf"[Ee]xpected (?P<rule>.+?){_GOT}{_END}"),
)
# What compiled kernels demand of a tensor, in their many wordings, and how to meet it.
_DEMANDS = (
    (
        r"(?:must|should|has to|needs? to|expected\b.{0,40}) (?:be|have) (?:an? )?contiguous"
        r"|\.stride\(-1\) (?:must be|==) 1\b|is_contiguous\(\) to be true",
        "A tensor is not laid out in memory as the operation needs",
        "Pass `x.contiguous()` in its place. A transposed or sliced tensor is only a view. "
        "If its last dimension has size 1, use `x.clone(memory_format=torch.contiguous_format)`.",
    ),
    (
        r"(?:must|should|has to|needs? to) be (?:an? |on (?:an? |the )?)(?:cuda|gpu)\b"
        r"|is_cuda\(\) to be true|cpu (?:is )?not (?:supported|implemented)"
        r"|not (?:supported|implemented) on (?:the )?cpu",
        "An operation that runs only on a GPU gets a tensor on the CPU",
        'Move its inputs, and the model, to the GPU with `.to("cuda")`. Keep the result, since a '
        "tensor's `.to` returns a copy. Without a GPU, this operation cannot run.",
    ),
)
_DIVIDES = lazy(r"(?:multiple of|divisible by)\D{0,40}(\d{1,9})\b")
_SIZE = lazy(r"\b\d{1,9}\b")
# A name that code could set: quoted, with an underscore, or a lone word in lower case.
_SETTING = lazy(r"[`'\"]([A-Za-z_]\w*)[`'\"]|\b([a-z]\w*_\w+)\b(?![.(])|^([a-z]+)$")
# Only a value that can do nothing by itself, since a paste may choose it.
_ASSIGNMENT = lazy(r"""\b([a-z]\w*) ?= ?(True|False|None|'\w+'|"\w+")(?!\w)""")
_UNLISTED = "If the docs list your value, upgrade the package that raised this: it is too old."
_MOST_CHARACTERS, _LONGEST_TITLE = 450, 110


def stated_remedy(failure: Failure) -> list[Finding]:
    sentences = _sentences(failure)
    if remedies := _remedies(sentences):
        said = " ".join(remedies)
        title = _instruction(remedies[0])
        passed = passed_by_keyword(failure, _settings(remedies[0]))
        cause = _cause(
            "The message's own remedy has a risk" if risks(said) else title,
            quoted_remedy(failure),
            "rule/stated-remedy",
            passed[0].location if passed else call_named_in(failure, remedies[0]),
        )
        if change := stated_change(failure):
            cause = replace(cause, change=change, location=cause.location or failing_place(failure))
        return [Finding(cause, Basis.STATED, words=said[:_MOST_CHARACTERS])]
    short = [each for each in sentences[:3] if len(each) <= _MOST_CHARACTERS]
    for demand, title, advice in _DEMANDS:
        if re.search(demand, " ".join(short), re.IGNORECASE):
            cause = _cause(title, advice, "rule/stated-rule", failing_place(failure))
            return [Finding(cause, Basis.STATED)]
    rules = (rule.match(sentence) for sentence in short for rule in _RULES)
    found = next(filter(None, rules), None)
    return _rule_finding(failure, found.groupdict("")) if found else []


def quoted_remedy(failure: Failure) -> str:
    """What the message says to do, as Markdown. Empty if it says nothing of the kind."""
    said = " ".join(_remedies(_sentences(failure)))
    # A message's own command knows nothing of this environment, and `-U` may break it.
    quoted = _INSTALL.sub(_in_words, said)[:_MOST_CHARACTERS]
    command = _own_command(found, failure) if (found := _INSTALL.search(said)) else ""
    return with_risks(f"It says:\n\n> {quoted}\n\n{command}".rstrip()) if said else ""


def stated_change(failure: Failure) -> Change | None:
    """If the message asks for one keyword, as in "pass `with_mean=False`"."""
    said = " ".join(_remedies(_sentences(failure)))
    asked = set(_ASSIGNMENT.findall(said))
    return with_keyword(failure, *asked.pop()) if len(asked) == 1 and not risks(said) else None


def nearest_multiples(size: int, step: int) -> str:
    if step < 2 or size % step == 0:
        return ""
    below = size // step * step
    nearest = f"are {below} and {below + step}" if below else f"is {step}"
    return f"{size} is no multiple of {step}. The nearest {nearest}."


def _sentences(failure: Failure) -> list[str]:
    message = failure.paste.error.message.strip() if failure.paste.error else ""
    return [" ".join(each.split()) for each in _SENTENCE_END.split(message)]


def _remedies(sentences: list[str]) -> list[str]:
    return [
        each
        for at, each in enumerate(sentences)
        # The opening words are the complaint, even if they read as an order: "Call failed".
        if (_REMEDY.search(each, 0 if at else 1) or (_POLITE.match(each) and _REMEDY.match(each)))
        and not (_NO_REMEDY.search(each) or _GUESSED_NAME.search(each))
    ]


def _instruction(sentence: str) -> str:
    if command := _INSTALL.search(sentence):
        names, upgrades = _requested(command)
        return f"{'Upgrade' if upgrades else 'Install'} {' '.join(f'`{name}`' for name in names)}"
    if meant := re.search(r"Did you mean:? \W([\w.]+)\W\?", sentence):
        return f"The name may be a misspelling of `{meant[1]}`"
    # A short sentence keeps the condition that it opens with.
    if (len(sentence) > _LONGEST_TITLE or " please " in sentence) and (
        at := _REMEDY.search(sentence)
    ):
        sentence = sentence[at.start() :].lstrip(",;: ")
    order = re.sub(r"[.!]?$|(?<=[.?])['\"]$", "", _POLITE.sub("", sentence))
    return re.sub(r"^[a-z](?=[a-z]* )", lambda first: first[0].upper(), order)


def _rule_finding(failure: Failure, parts: dict[str, str]) -> list[Finding]:
    """A rule such as "x must be even" is an instruction only if the user can tell what x is."""
    subject, rule, got = parts.get("subject", ""), parts["rule"], parts.get("got", "")
    last_line = "".join(failure.facts["frame_lines"][-1:])
    # Python's own complaints about a type, and any about None, leave open where it came from.
    is_pythons = failure.facts["type"] == "TypeError" and not last_line.startswith("raise ")
    if is_pythons or "None" in got or re.fullmatch(r"(?i)it|th\w{2,3}|you|we", subject):
        return []
    names = _settings(subject)
    passed, callee = passed_by_keyword(failure, names), failing_callee(failure)
    step, size = _DIVIDES.search(rule), _SIZE.search(subject) or _SIZE.search(got)
    multiples = nearest_multiples(int(size[0]), int(step[1])) if step and size else ""
    if not (names or callee or multiples):
        return []
    verb = "be " if not rule.startswith(("be ", "have ", "contain ", "match ", "equal ")) else ""
    if subject:
        subject = re.sub(r"^(?:The |(?=[A-Z][a-z]+\b))", "the ", subject)
        subject = re.sub(r"(?<=^the )[A-Z](?=[a-z]+\b)", lambda first: first[0].lower(), subject)
        title = f"Change {f'`{passed[0].code}`' if passed else subject} to {verb}{rule}"
    else:
        title = f"Give `{callee}` {rule}"
    is_extent = re.search(r"(?i)\b(?:image|input|sequence) (?:height|width|size|length)\b", subject)
    advice = [
        f"It must {verb}{rule}." if len(title) > _LONGEST_TITLE else "",
        "Resize, pad or crop the input to such a multiple." if multiples and is_extent else "",
        f"Look for `{names[0]}` in your code, config or command." if names and not passed else "",
        f"You pass it to `{passed[0].callee}` as `{passed[0].parameter}`." if passed else "",
        f"It is checked inside your call of `{callee}`." if callee and not passed else "",
        f"It is now {got}." if got and got.count("(") == got.count(")") else "",
        multiples,
        _UNLISTED if re.match(r"be (?:one of|in) [\[({]", rule) else "",
    ]
    place = passed[0].location if passed else failing_place(failure) if callee else None
    text = with_risks(_INSTALL.sub(_in_words, " ".join(filter(None, advice))))
    return [Finding(_cause(title, text, "rule/stated-rule", place), Basis.STATED)]


def _settings(text: str) -> list[str]:
    return ["".join(groups) for groups in _SETTING.findall(text)]


def _cause(title: str, advice: str, key: str, location: Location | None) -> Cause:
    return Cause(
        title=shorten(title, _LONGEST_TITLE, placeholder=" …"),
        advice=advice,
        confidence="low",
        key=key,
        check="Make that change and run again. A message can only guess at why it was raised.",
        location=location,
    )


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
