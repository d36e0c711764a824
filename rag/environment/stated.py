"""The versions that a paste says are installed, and not those that it requires or advises.

Patterns are compiled on first use, since most pastes have no line for them to read.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from rag.environment.stack import package_name, with_build

# A name as it was written, and its version.
StatedVersion = tuple[str, str]

_NAME = r"(?<![\w./\\-])([a-z][\w-]{1,30})"
_VERSION = (
    r"(\d{1,4}(?:\.\d{1,4}){1,3}(?:(?:a|b|rc)\d+)?(?:\.post\d+)?(?:\.dev\d*)?"
    r"(?:\+[a-z0-9]+(?:\.[a-z0-9]+)*)?)(?![\w+*]|\.[\w*])"
)
# What log messages say, with the package that each speaks of.
_MESSAGES = (
    ("vllm", r"vLLM API server version "),
    ("vllm", r"LLM engine \(v"),
    ("numpy", r"(?:cannot be run in |^)NumPy (?=\S+ as it may crash)"),
    ("numpy", r"NumPy version .* is required for this version of SciPy \(detected version "),
    ("torch", r"PyTorch \S+ with CUDA \S+ \(you have "),
    ("python", r"Python +\S+ \(you have "),
    ("python", r" Python-(?=\S+ torch-)"),
    ("torch", r" Python-\S+ torch-"),
)
_OWNS = (
    r"\b(?:i(?:['’]m| am)?|we(?:['’]re| are)?) (?:also |currently |now |just )?"
    r"(?:using|use|running|run|on|have(?: installed)?|installed)\b"
    r"|^\W*(?:using|running)\b|\bmy (?:env|environment|setup|versions?)\b"
    r"|\b(?:upgraded|updated|(?:after|since) (?:upgrading|updating)) (?=to )"
)
_NOT_A_FACT = (
    r"\b(?:requir|need|must|should|tr(?:y|ied)|suggest|recommend|support|expect|want|would|please"
    r"|downgrad|previous|earlier|before|work(?:s|ed)|fine|solved|fixed|disappear|if\b"
    r"|at least|(?:pip3?|conda) install|uv add"
    r"|(?:or|and) (?:newer|later|higher|above|older|lower|below))"
)
_PIN = r"\w[\w.-]*(?:==[\w.+!]+$| @ )|-e "
_LONGEST_LINE = 3000
# So many sorted pins are `pip freeze` even without the command: people do not write such lists.
_FREEZE_LINES = 10


def stated_versions(text: str) -> dict[str, str]:
    """Packages of the stack, and "python". One that is given two versions stays unknown."""
    if not re.search(r"\d\.\d", re.sub(r"ython\d\.\d", "", text)):
        return {}
    lines = [line[:_LONGEST_LINE].strip() for line in text.splitlines()]
    numbered = [line for line in lines if _may_state(line)]
    if not numbered:
        return {}
    found: dict[str, str | None] = {}
    # The most trusted first: what was imported, what is installed, then what is remembered.
    for statements in (
        _each(_labelled, numbered),
        _each(_logged, numbered),
        _each(_collected, numbered),
        _each(_listed, numbered),
        _shown(lines),
        _frozen(lines),
        _each(_just_installed, numbered),
        _each(_told, numbered),
    ):
        for name, version in _agreed(statements).items():
            known = found.setdefault(name, version)
            if known and version and _refines(version, known):
                found[name] = version
    versions = {name: version for name, version in found.items() if version and version.isascii()}
    if "torch" in versions:
        built = set(re.findall(r"CUDA used to build PyTorch *: ([0-9]{1,2}\.[0-9])", text))
        versions["torch"] = with_build(versions["torch"], built.pop() if len(built) == 1 else None)
    return versions


def _may_state(line: str) -> bool:
    if 'File "' in line or not re.search(r"\d\.\d", line):
        return False
    # In code, such as torch.full(size, 0.5), the name has an attribute.
    words = re.findall(r"[a-z][a-z_]++(?:-[a-z]+)*+(?!\.[a-z])", line.lower())
    return any(word in ("python", "version", "llm") or package_name(word) for word in words)


def _each(
    read: Callable[[str], Iterable[StatedVersion]], lines: list[str]
) -> Iterator[StatedVersion]:
    return (statement for line in lines for statement in read(line))


def _agreed(statements: Iterable[StatedVersion]) -> dict[str, str | None]:
    agreed: dict[str, str | None] = {}
    for written, version in statements:
        if name := "python" if written.lower() == "python" else package_name(written):
            version = version.lower()
            known = agreed.setdefault(name, version)
            if known and known != version and not _refines(known, version):
                agreed[name] = version if _refines(version, known) else None
    return agreed


def _refines(version: str, vaguer: str) -> bool:
    """Whether it says the same and more, as 2.1.0+cu118 does of 2.1 and of 2.1.0."""
    return version.startswith((f"{vaguer}.", f"{vaguer}+"))


def _find(pattern: str, line: str) -> list[StatedVersion]:
    return re.findall(pattern, line, re.IGNORECASE)


def _labelled(line: str) -> list[StatedVersion]:
    """`collect_env`, `transformers env` and issue forms: "PyTorch version (GPU?): 2.7.0"."""
    if re.search(_NOT_A_FACT, line, re.IGNORECASE):
        return []
    line = line.replace("`", "").replace("*", "")
    # After a word, the name is part of a longer label: "CUDA used to build PyTorch: 12.6".
    name = rf"(?<![a-z] ){_NAME}"
    label = r"(?:(?:[ _]version|\.__version__)(?: \([^()]{1,30}\))? *[:=]| *:)"
    return _find(rf"{name}{label} *['\"]?v?{_VERSION}", line)


def _logged(line: str) -> Iterator[StatedVersion]:
    for name, lead in _MESSAGES:
        if match := re.search(lead + _VERSION, line):
            yield name, match[1]
    yield from _find(rf"\bbut (?:you have|found) {_NAME}(?: |==){_VERSION}", line)


def _collected(line: str) -> list[StatedVersion]:
    return _find(rf"\[(?:pip3?|uv)\] {_NAME}=={_VERSION}", line)


def _listed(line: str) -> Iterator[StatedVersion]:
    """A row of `pip list` or `conda list`, whose build column may name the CUDA release."""
    columns = r"(?: {2,}|\t|$| (?:pypi_0|py\d))(.*)"
    row = re.match(rf"(?:\[conda\] |[-*] )?{_NAME}[ \t]+{_VERSION}{columns}", line, re.IGNORECASE)
    if row:
        name, version, build = row.groups()
        if cuda := re.search(r"(?:\b|_)cu(?:da)?(\d\d)\.?(\d)", build):
            version = with_build(version, ".".join(cuda.groups()))
        elif "+" not in version and re.search(r"(?:\b|_)cpu(?:\b|_)", build):
            version += "+cpu"
        yield name, version


def _shown(lines: list[str]) -> list[StatedVersion]:
    """`pip show`."""
    return _find(rf"(?m)^Name: {_NAME}\nVersion: {_VERSION}", "\n".join(lines))


def _frozen(lines: list[str]) -> Iterator[StatedVersion]:
    """`pip freeze`, which only its heading or its shape tells from a requirements file."""
    heading = ""
    for pinned, group in groupby(lines, lambda line: bool(re.match(_PIN, line))):
        block = list(group)
        if not pinned:
            heading = " ".join([line for line in block if line.strip("`")][-2:]).lower()
            continue
        names = [re.split("[= ]", line)[0].lower() for line in block if line[0] != "-"]
        initials = [name[0] for name in names]
        has_shape = len(set(names)) >= _FREEZE_LINES and initials == sorted(initials)
        if "freeze" in heading or (has_shape and not re.search("requir|compile|lock", heading)):
            yield from _find(rf"(?m)^{_NAME}=={_VERSION}", "\n".join(block))


def _just_installed(line: str) -> list[StatedVersion]:
    """What pip and uv report as done."""
    if "Successfully installed " in line:
        return _find(rf"{_NAME}-{_VERSION}", line)
    satisfied = rf"Requirement already satisfied: {_NAME}(?![\w-]).* \({_VERSION}\)$"
    return _find(satisfied, line) or _find(rf"^\+ {_NAME}=={_VERSION}", line)


def _told(line: str) -> Iterator[StatedVersion]:
    """The asker's own words: "I'm using torch 2.1 with Python 3.10"."""
    pair = rf"{_NAME}(?: version)?(?: | ?==? ?)v?{_VERSION}"
    for sentence in re.split(r"(?<=[.!?])\s+|,? but ", line.replace("`", "")):
        if re.search(_NOT_A_FACT, sentence, re.IGNORECASE):
            continue
        yield from _find(rf"{_NAME} version is v?{_VERSION}", sentence)
        if owns := re.search(_OWNS, sentence, re.IGNORECASE):
            owned = re.split(r" from | instead of ", sentence[owns.end() :])[0]
            # The list starts at once. "I have a project that pins torch 2.1" states nothing.
            if re.match(rf"\W*(?:[a-z]+ ){{0,2}}{pair}", owned, re.IGNORECASE):
                yield from _find(pair, owned)
