"""Takes secrets out of a text, and leaves all else as it is: `token=args.hf_token` is advice."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from rag.core.patterns import lazy

# A syntax error in a shell and in Python, and no tag in Markdown. `<secret>` would redirect.
PLACEHOLDER = "<<<[secret]>>>"
# A shorter secret is replaced only where it is labelled, since it may also be part of a word.
_SHORTEST_ANYWHERE = 8

_KNOWN_FORMS = lazy(
    r"(?<![A-Za-z0-9])(?:hf_[A-Za-z0-9]{20,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}"
    r"|sk-(?=[\w-]{0,40}?[A-Za-z0-9]{16})[\w-]+|xox[a-z]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}"
    r"|AIza[\w-]{30,}|ya29\.[\w-]{20,}|wandb_v1_\w{20,}|pypi-AgE[\w-]{20,}|nvapi-[\w-]{20,}"
    r"|(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*-----)?"
    r"|(?<=Cookie: )[\w.-]+=[^\n'\"`]{16,}"
    r"|(?<=hooks\.slack\.com/services/)[\w/]+|(?<=discord\.com/api/webhooks/)[\w/-]+"
)
_PASSWORD = r"pass(?:word|wd|phrase)|[_-]p(?:ass|wd)"
_CREDENTIAL = r"secret|(?:api|access|account|secret|private|license)[ _-]?key|authorization"
_LABEL = rf"(?:{_PASSWORD}|{_CREDENTIAL}|token|key|credentials?|auth|sig|signature)(?:_?\d)?"
_SECRET_NAME = lazy(rf"{_LABEL}$", re.IGNORECASE)
_PASSWORD_NAME = lazy(_PASSWORD, re.IGNORECASE)
# The labels that are never used for anything else, as `key` and `token` are.
_SURE_NAME = lazy(
    rf"(?i:{_PASSWORD}|{_CREDENTIAL}|(?:auth|access|hub|hf)[_-]?token|^--token)|_TOKEN"
)
_HARMLESS_NAME = lazy(
    r"(?<![a-z])(?:pad|[be]os|unk|sep|cls|mask|image|cache|sort|public|mon|hot)[ _-]?(?:token|key)",
    re.IGNORECASE,
)
_QUOTE = r"\\?[\"']"
# Between two words of a command, as it is typed or as Python prints its list.
_GAP = rf"(?:{_QUOTE}, ?| +)"
_VALUE = (
    rf"(?=(?:b?(?P<quote>{_QUOTE})(?P<quoted>[^\n]{{0,4000}}?)(?P=quote)"
    rf"|(?:{_QUOTE})?(?P<bare>[^\s\"'`&,;)\]}}\\]{{1,4000}})))"
)
_LABELLED = lazy(
    rf"(?<![\w-])(?P<name>(?:api |access |cache |public )?[\w-]{{0,60}}?{_LABEL})"
    rf"(?P<sign>(?:{_QUOTE}\]?)? ?[=:] ?|(?: is| provided:)?{_GAP})"
    rf"(?P<scheme>(?:{_QUOTE})?(?:Basic|Bearer|Token) +)?{_VALUE}",
    re.IGNORECASE,
)
_AFTER_A_COMMAND = lazy(
    rf"\b(?:Bearer +|wandb{_GAP}(?:{_QUOTE})?login{_GAP}(?:(?:{_QUOTE})?--\S+?{_GAP}){{0,3}}"
    rf"|(?P<password>(?:sshpass|docker{_GAP}(?:{_QUOTE})?login)\b[^\n]{{0,80}}?(?<![\w-])-p{_GAP}"
    rf"|(?:mysql|mariadb)[\w-]*\b[^\n|;&]{{0,200}}?[ '\"]-p(?![ ,\]]|{_QUOTE}[,\]])"
    rf"|(?:redis-cli\b[^\n|;&]{{0,200}}?[ '\"]-a{_GAP}|sshpass{_GAP}(?:{_QUOTE})?-p(?=\w))"
    rf"|curl\b[^\n]{{0,200}}?(?<![\w-])(?:-u|--user){_GAP}(?:{_QUOTE})?[\w.@-]+:)){_VALUE}"
)
_URL_LOGIN = lazy(r"://(?P<user>[^\s/:'\"]{0,200}?)(?::(?P<password>[^\s/'\"]{1,400}))?@")
# What a writer puts where a secret would go, and what is plainly something else.
_STAND_IN = lazy(
    r"[$<{\[(`…].*|%\w+%|%s|-{1,2}[a-z][a-z_-]*|(?i:true|false|none|null|(?:hf_|sk-)?[x*.]+)"
    r"|(?i:your)[\w-]*|(?:[A-Z]+_)*(?:TOKEN|KEY|SECRET|PASSWORD)(?:_[A-Z]+)*|REDACTED"
    r"|(?:~|\.{1,2}|[A-Z]:)[/\\].*|/[a-z.][a-z0-9_.-]*/[\w./-]*|\w+://.*"
)
_CALL = lazy(r"[A-Za-z_][\w.]*[(\[].*")
_ATTRIBUTE = lazy(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+")
_VARIABLE = lazy(r"[A-Za-z]*_\w+|(?i:[a-z]*(?:token|key|secret|password|passwd|pwd)\d?)")
_WORD = lazy(r"[A-Z]?[a-z]+|[A-Z]+|\d{1,7}")
# What follows a flag in a sentence.
_PROSE = lazy(r"flag|option|argument|parameter|instead|requires?|with|when|from|again|[a-z]+ly")
_NAME_PIECE = lazy(r"(?:[a-z]{2,19}+)?(?:[A-Z]{1,5}+[a-z]{2,19}+)*+[A-Z]{0,12}+\d{0,3}[a-z]?|\d+")

_HOMES = lazy(
    r"(?<![\w.])(?:/home/|/Users/)(?!(?i:shared?|scratch|data|public)(?![\w.-]))[^\s/'\"`:,)]+"
    r"|(?<![\w.])/root(?![\w-])"
    r"|\b[A-Za-z]:[\\/]+Users[\\/]+(?:[^\\/'\"`\n]{1,40}(?=[\\/])|\w+)"
)


def without_secrets(text: str, known: Collection[str] = ()) -> str:
    """`known` are the secrets of a larger whole, which may stand here without their labels."""
    spans = list(_spans(text))
    for secret in {*known, *_in_environment(), *(text[start:end] for start, end in spans)}:
        start = text.find(secret) if len(secret) >= _SHORTEST_ANYWHERE else -1
        while start >= 0:
            spans.append((start, start + len(secret)))
            start = text.find(secret, start + len(secret))
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], PLACEHOLDER]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def without_secrets_or_homes(text: str) -> str:
    """For a text that is handed on. Never for a command: `~` is another folder for its reader."""
    text = without_secrets(text)
    # A cluster's homes may lie anywhere.
    if len(Path.home().parts) > 1:
        text = re.sub(rf"(?<![\w.]){re.escape(str(Path.home()))}(?![\w.-])", "~", text)
    return _HOMES.sub("~", text)


def secrets_in(text: str) -> set[str]:
    return {text[start:end] for start, end in _spans(text)}


def _in_environment() -> Iterator[str]:
    for name in os.environ:
        if _SECRET_NAME.search(name) and not _HARMLESS_NAME.search(name):
            value = os.environ[name].strip()
            # LABEL_KEY=input_ids is a setting.
            is_setting = not _SURE_NAME.search(name) and (
                _WORD.fullmatch(value) or _VARIABLE.fullmatch(value)
            )
            if _is_random(value) or not is_setting:
                yield from () if _STAND_IN.fullmatch(value) else (value,)


def _spans(text: str) -> Iterator[tuple[int, int]]:
    for found in _KNOWN_FORMS.finditer(text):
        if not _STAND_IN.fullmatch(found[0]):
            yield found.span()
    for found in _URL_LOGIN.finditer(text):
        if found["password"] and not _STAND_IN.fullmatch(found["password"]):
            yield found.span("password")
        if len(found["user"]) >= 16 and _is_random(found["user"]):
            yield found.span("user")
    for pattern, is_secret in ((_LABELLED, _fits_label), (_AFTER_A_COMMAND, _fits_command)):
        for found in pattern.finditer(text):
            start = found.start("quoted" if found["quote"] else "bare")
            value = found["quoted"] if found["quote"] else found["bare"].rstrip(".:")
            if value and not _STAND_IN.fullmatch(value) and is_secret(found, value):
                yield start, start + len(value)


def _fits_command(found: re.Match[str], value: str) -> bool:
    # "Bearer authentication" is prose.
    is_prose = found[0].startswith("Bearer") and _WORD.fullmatch(value)
    return bool(found["password"]) or (_is_no_word(value) and not is_prose)


def _fits_label(found: re.Match[str], value: str) -> bool:
    name, sign = found["name"], found["sign"]
    before = found.string[found.start() - 1 : found.start()]
    is_password = bool(_PASSWORD_NAME.search(name))
    if _HARMLESS_NAME.search(name) or (" " in value and not is_password):
        return False
    if before in ("?", "&") and sign == "=" and re.search("(?i)sig|credential|token", name):
        return True
    if found["scheme"]:
        return _is_no_word(value)
    is_shell = (name.startswith("--") and not sign[1:]) or (name.isupper() and sign == "=")
    # In a shell, a bare word is a literal value. In Python and prose, only a quoted one is.
    is_literal = is_shell or bool(found["quote"])
    if not found["quote"] and not (is_shell and is_password):
        if _CALL.fullmatch(value):
            return False
        if _ATTRIBUTE.fullmatch(value):
            return _is_random(value) and bool(re.search(r"\d", value))
    if not (name.startswith("--") or "=" in sign or ":" in sign):
        return len(value) >= 16 and _is_random(value)
    if _is_random(value):
        return True
    if not is_literal and _VARIABLE.fullmatch(value):
        return False
    if is_password:
        is_assigned = is_literal or sign == "="
        return len(value) >= 4 and not (_PROSE if is_assigned else _WORD).fullmatch(value)
    if _SURE_NAME.search(name) or (name == "token" and is_literal):
        return _is_no_word(value) if is_literal else len(value) >= 6 and not value.isalpha()
    return is_shell and len(value) >= 12 and "/" not in value and not _VARIABLE.fullmatch(value)


def _is_no_word(value: str) -> bool:
    is_word = _PROSE.fullmatch(value) or (len(value) <= 10 and _WORD.fullmatch(value))
    return len(value) >= 6 and not is_word


def _is_random(value: str) -> bool:
    """Whether it holds a run of letters and digits that is no name, as `resnet152` is one."""
    runs = re.findall(r"[A-Za-z0-9]{8,}", value)
    return any(not _NAME_PIECE.fullmatch(run) for run in runs) or bool(
        re.search(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-|[0-9a-f]{16}", value)
    )
