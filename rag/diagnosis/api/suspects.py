"""The distributions of which another release may mend a failure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rag.diagnosis.api.blame import Side, lacking_package, likely_side, provider, unmet_side
from rag.diagnosis.api.causes import table_cause
from rag.diagnosis.api.context import Context
from rag.diagnosis.api.errors import read_missing
from rag.environment.distributions import Provider, homes
from rag.evidence.failure import Failure
from rag.tracebacks import Error

# A cause's key, and what it makes of the package that lacks the name.
_SIDES: dict[str, Side] = {
    "versions/api-removed": "too new",
    "versions/override-lacks-argument": "too old",
    "versions/api-added": "too old",
}
_OPPOSITE: dict[Side | None, Side] = {"too new": "too old", "too old": "too new"}


@dataclass(frozen=True, slots=True)
class Suspect:
    distribution: str
    # The installed one. Empty if it is unknown.
    version: str
    # "too new" asks for an earlier release. None leaves both directions open.
    side: Side | None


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
    modules = (".".join(f.module.split(".")[:2]) for f in reversed(error.frames) if f.module)
    stack = [provider(module, failure) for module in dict.fromkeys(modules)]
    if missing := read_missing(error):
        context = Context(failure, error, missing)
        asker = provider(context.caller.package or "", failure)
        other = provider(lacking_package(context) or "", failure)
        cause = table_cause(context)
        side = _SIDES.get(cause.key if cause else "") or likely_side(asker, other)
        if cause and cause.key in _SIDES and not other.distribution:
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
