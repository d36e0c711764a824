"""The releases of a package that have a wheel, and their dates, from the user's own indexes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import httpx2
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import parse_wheel_filename
from packaging.version import Version

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.5"
_WHEEL = re.compile(r"[\w.+%!-]+\.whl")
# A SOCKS proxy needs a module that we do not install.
_FAILURES = (httpx2.HTTPError, ImportError, KeyError, ValueError)
# The day of each release, as in "2024-03-01". It is empty where the index does not say.
Dates = dict[Version, str]


@dataclass(frozen=True, slots=True)
class PackageSources:
    indexes: Sequence[str] = ()
    # Pages and folders that list wheels.
    links: Sequence[str] = ()

    @property
    def hosts(self) -> list[str]:
        found = (urlsplit(each).hostname for each in (*self.indexes, *self.links))
        return list(dict.fromkeys(filter(None, found)))

    def silent_host(self) -> str | None:
        """Offline, an installer would retry for minutes. Any reply at all will do."""
        for place in (*self.indexes, *self.links):
            if host := urlsplit(place).hostname:
                try:
                    httpx2.head(place)
                except (httpx2.ConnectError, httpx2.TimeoutException) as error:
                    # The installer may have been given a certificate that we lack.
                    if "CERTIFICATE" not in str(error):
                        return host
                except _FAILURES:
                    continue
        return None


class Catalog:
    def __init__(self, sources: PackageSources, python: str) -> None:
        self._sources, self._python = sources, Version(python)
        self._known: dict[str, Dates] = {}

    def releases(self, name: str) -> Dates:
        """The oldest first."""
        if name not in self._known:
            found: Dates = {}
            pages = [f"{index.rstrip('/')}/{name}/" for index in self._sources.indexes]
            for file, day in (
                each for at in (*pages, *self._sources.links) for each in self._at(at)
            ):
                with suppress(ValueError):
                    package, version, _, tags = parse_wheel_filename(file)
                    if package == name and not version.is_prerelease and any(map(self._fits, tags)):
                        found[version] = found.get(version) or day
            self._known[name] = dict(sorted(found.items()))
        return self._known[name]

    def _at(self, place: str) -> Iterator[tuple[str, str]]:
        address = urlsplit(place)
        if address.scheme not in ("http", "https"):
            folder = Path(url2pathname(address.path) if address.scheme == "file" else place)
            yield from ((file.name, "") for file in folder.expanduser().glob("*.whl"))
        else:
            with suppress(*_FAILURES):
                reply = httpx2.get(place, headers={"Accept": _ACCEPT}, follow_redirects=True)
                yield from self._listed(reply) if reply.is_success else ()

    def _listed(self, reply: httpx2.Response) -> Iterator[tuple[str, str]]:
        if "json" not in reply.headers.get("content-type", ""):
            yield from ((unquote(file), "") for file in _WHEEL.findall(reply.text))
            return
        for file in reply.json()["files"]:
            with suppress(ValueError):
                if self._python not in SpecifierSet(file.get("requires-python") or ""):
                    continue
            if not file.get("yanked"):
                yield file["filename"], (file.get("upload-time") or "")[:10]

    def _fits(self, tag: Tag) -> bool:
        """For this Python. The installer sees to the platform."""
        own = f"cp{self._python.major}{self._python.minor}"
        return tag.interpreter in ("py3", own) or tag.abi == "abi3"
