"""The distributions of which another release may mend a failure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from rag.core.findings import Fault, Finding
from rag.diagnosis.api.blame import Side, lacking_package, likely_side, provider, unmet_side
from rag.diagnosis.api.causes import SIDES, table_cause
from rag.diagnosis.api.context import Context
from rag.diagnosis.api.errors import read_missing
from rag.environment.distributions import Provider, homes
from rag.evidence.failure import Failure
from rag.tracebacks import Error, Frame

_NOT_ABOUT_VERSIONS = re.compile(r"FileNotFound|Permission|Memory|Connection|Timeout|Interrupt")
_OPPOSITE: dict[Side | None, Side] = {"too new": "too old", "too old": "too new"}


@dataclass(frozen=True, slots=True)
class Suspect:
    distribution: str
    # The installed one. Empty if it is unknown.
    version: str
    # "too new" asks for an earlier release. None leaves both directions open.
    side: Side | None


def may_be_versions(failure: Failure, lead: Finding | None) -> bool:
    """Whether other releases are worth a trial. `lead` is the first cause."""
    error = failure.paste.error
    if not error or _NOT_ABOUT_VERSIONS.search(error.type or ""):
        return False
    if lead and lead.fault is Fault.PACKAGES:
        return True
    # A cause has a place only in the user's own code.
    is_placed = lead is not None and lead.cause.location is not None
    if lead and lead.is_sure and is_placed:
        return False
    loaded = failure.inspection.get("versions")
    if any(loaded is None or each.name in loaded for each in failure.moved):
        return True
    return not (lead and is_placed and lead.fault is Fault.CODE) and bool(suspects(failure))


def suspects(failure: Failure) -> list[Suspect]:
    """The likeliest first. Never a package that was installed from a folder or a URL."""
    found: dict[str, Suspect] = {}
    for package, side in _candidates(failure, failure.paste.error) if failure.paste.error else ():
        name = package.distribution
        if package.is_published and not (name in found and found[name].side):
            found[name] = Suspect(name, package.version, side)
    return list(found.values())


def _candidates(failure: Failure, error: Error) -> Iterator[tuple[Provider, Side | None]]:
    # Two parts of a name are enough to tell the packages of a namespace apart.
    modules = (".".join(f.module.split(".")[:2]) for f in _called(error) if f.module)
    stack = [provider(module, failure) for module in dict.fromkeys(modules)]
    if missing := read_missing(error):
        context = Context(failure, error, missing)
        asker = provider(context.caller.package or "", failure)
        other = provider(lacking_package(context) or "", failure)
        cause = table_cause(context)
        side = SIDES.get(cause.key if cause else "") or likely_side(asker, other)
        if cause and cause.key in SIDES and not other.distribution:
            other = provider(cause.evidence[0].split()[0].replace("-", "_"), failure)
        yield other, side
        yield asker, _OPPOSITE.get(side) if asker.module != other.module else None
    yield from ((inner, side) for inner in stack for by in stack if (side := unmet_side(by, inner)))
    yield from ((package, None) for package in stack)
    # A dependency may be in no frame, while the message names one of its classes.
    classes = re.findall(r"\b[A-Z][a-z]+(?:[A-Z]\w+)+", error.message[:500])[:3]
    for asker in stack[:1] if classes else ():
        for name in asker.requires:
            other = provider(name.replace("-", "_"), failure)
            if any(homes(other.module, each, failure.sites()) for each in classes):
                yield other, likely_side(asker, other)


def _called(error: Error) -> list[Frame]:
    """The frames below the user's last, innermost first. Those above only ran the user's code."""
    below = list(takewhile(lambda frame: not frame.is_editable, reversed(error.frames)))
    # A table only reports that it lacks what the user's line asks of it.
    is_asked = 0 < len(below) < len(error.frames) and below[-1].function == "__getitem__"
    return [] if is_asked and error.type in ("KeyError", "IndexError") else below
