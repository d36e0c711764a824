"""Lenient readers for the values in a record: each takes anything and returns something safe."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote, urljoin

from rag.core.text import without_surrogates
from rag.sources.urls import split_url

Json = dict[str, Any]

_TERMINAL_ESCAPE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|\x1b[ -/]*[0-~]"
)
# Zero-width spaces split words unseen, and direction overrides disguise code.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff]")
_MOST_DIGITS = 18
_INTEGER = re.compile(rf"(-?[0-9]{{1,{_MOST_DIGITS}}})(?:\.0*)?")
# Nearly every time in a dump has this form.
_ISO_UTC = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.\d+)?Z", re.ASCII)
_EPOCH = re.compile(r"[0-9]{9,13}(?:\.[0-9]+)?")
_DOTNET_DATE = re.compile(r"/Date\(([0-9]+)(?:[+-][0-9]{4})?\)/")
_UNSAFE_IN_URL = re.compile(r"""[\s<>"`\\]""")


def storable(text: str) -> str:
    """Text that SQLite can hold: no NUL, no half of a surrogate pair."""
    return without_surrogates(text.replace("\x00", ""))


def printable(text: str) -> str:
    """Text that cannot drive a terminal. Tabs stay, and every line end becomes a line feed."""
    text = storable(text).replace("\r\n", "\n").replace("\r", "\n")
    if not _CONTROL.search(text):
        return text
    return _CONTROL.sub("", _TERMINAL_ESCAPE.sub("", text))


def one_line(value: object) -> str | None:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    return " ".join(printable(str(value)).split()) or None


def integer(value: object) -> int | None:
    if value is None or isinstance(value, bool):
        return None
    if isinstance(value, int):
        return value if abs(value) < 10**_MOST_DIGITS else None
    match = _INTEGER.fullmatch(one_line(value) or "")
    return int(match[1]) if match else None


def positive(value: object) -> int | None:
    number = integer(value)
    return number if number and number > 0 else None


def flag(value: object) -> bool:
    return value.strip().lower() in ("true", "1") if isinstance(value, str) else value == 1


def object_or_empty(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def tags(value: object) -> tuple[str, ...]:
    items = value.split(",") if isinstance(value, str) else value
    if not isinstance(items, list):
        return ()
    names = (one_line(item.get("name") if isinstance(item, dict) else item) for item in items)
    return tuple(dict.fromkeys(filter(None, names)))


def web_url(value: object, base: str | None = None) -> str | None:
    """An absolute http(s) address, or None: no other scheme may become a link."""
    if not isinstance(value, str) or not (url := printable(value).strip()):
        return None
    if base and not url.startswith(("https://", "http://")):
        try:
            url = urljoin(base, url)
        except ValueError:
            return None
    url = _UNSAFE_IN_URL.sub(lambda unsafe: quote(unsafe[0]), url)
    return url if split_url(url) else None


def timestamp(value: object) -> str | None:
    """UTC, as 2021-08-04T11:30:04Z. A time without a zone is taken to be in UTC."""
    if isinstance(value, str) and (usual := _ISO_UTC.fullmatch(value)):
        with suppress(ValueError):
            datetime.fromisoformat(usual[1])
            return f"{usual[1]}Z"
    text = value.isoformat() if isinstance(value, date) else one_line(value)
    if not text:
        return None
    try:
        moment = _parse_time(text)
        utc = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError, OSError):
        return None
    return utc.replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def latest(values: Iterable[object]) -> str | None:
    return max(filter(None, map(timestamp, values)), default=None)


def _parse_time(text: str) -> datetime:
    if dotnet := _DOTNET_DATE.fullmatch(text):
        return datetime.fromtimestamp(int(dotnet[1]) / 1000, UTC)
    if _EPOCH.fullmatch(text):
        count = float(text)
        return datetime.fromtimestamp(count / 1000 if count > 1e11 else count, UTC)
    try:
        return datetime.fromisoformat(text.upper().removesuffix(" UTC").replace("/", "-"))
    except ValueError:
        return parsedate_to_datetime(text)
