"""What a package's metadata asks of other packages."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rag.environment.releases import both

_EXTRA = re.compile(r'extra == "([^"]+)"')
# The extras for a package's own developers pin what its users need not.
_FOR_DEVELOPERS = re.compile(r"dev|test|doc|lint|quality|bench")


class Declared(NamedTuple):
    """Specifiers, by distribution."""

    needs: dict[str, str]
    # What its extras ask for. An installer does not enforce these afterwards.
    optional: dict[str, str]


def declared(lines: Iterable[str], markers: Mapping[str, str] | None = None) -> Declared:
    """From `Requires-Dist`. With no `markers`, one for only some Pythons or systems is left out."""
    found = Declared({}, {})
    for line in lines:
        with suppress(ValueError):
            requirement = Requirement(line)
            name, asked = canonicalize_name(requirement.name), str(requirement.specifier)
            marker = requirement.marker
            extras = (e for e in _EXTRA.findall(str(marker)) if not _FOR_DEVELOPERS.search(e))
            if not marker or _applies(marker, markers, ""):
                found.needs[name] = both(found.needs.get(name, ""), asked)
            elif any(_applies(marker, markers, extra) for extra in extras):
                found.optional.setdefault(name, asked)
    return found


def _applies(marker: Marker, markers: Mapping[str, str] | None, extra: str) -> bool:
    if markers is None:
        return str(marker) == f'extra == "{extra}"'
    return marker.evaluate({**markers, "extra": extra})
