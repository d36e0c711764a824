"""Turns what the watch saw in a running job into causes.

`wording.toml` has the words for each key. A key may also have a reader, which looks at the source
to confirm the finding, to find the line to change, and to write the change.
"""

import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from rag.core.changes import change_of
from rag.core.findings import Basis, Finding
from rag.diagnosis.watched import cuts, loops, losses, modes, numbers, parameters, samples
from rag.diagnosis.watched.seen import Reading, Seen
from rag.evidence.failure import Failure
from rag.results import Cause

_READERS = {
    key: reader
    for family in (cuts, loops, losses, modes, numbers, parameters, samples)
    for key, reader in family.READERS.items()
}


def watched_causes(failure: Failure) -> Iterator[Finding]:
    error = failure.paste.error
    for record in failure.inspection["watched"]:
        key = record.get("key", "")
        explains = not error or (key.startswith("nan") and "nan" in error.message.lower())
        if (key in wording() or key in _READERS) and explains:
            seen = Seen(record, failure.sources)
            if reading := _READERS.get(key, lambda _: Reading())(seen):
                yield _finding(reading.key or key, seen, reading)


@cache
def wording() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("wording.toml").read_text(encoding="utf-8"))


def _finding(key: str, seen: Seen, reading: Reading) -> Finding:
    facts = {**seen.record, **seen.labels(), **reading.facts}
    text = {name: each.format_map(facts) for name, each in wording()[key].items()}
    place = reading.place or seen.place()
    cause = Cause(
        title=text["title"],
        advice=" ".join(text["advice"].split()),
        confidence="low" if "check" in text else "high",
        key=key,
        evidence=[text["evidence"], *reading.evidence],
        check=text.get("check"),
        location=place.location() if place else None,
        change=change_of(seen.sources, reading.edits),
    )
    return Finding(cause, Basis.WATCH, words=text["words"])
