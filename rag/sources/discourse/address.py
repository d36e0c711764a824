"""The forum's address. No field of a topic holds it, so it is worked out from evidence."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult

from rag.errors import RagError
from rag.sources import fields
from rag.sources.base import FilesNeededError
from rag.sources.discourse.links import match_topic
from rag.sources.discourse.topic import is_topic, posts_of
from rag.sources.fields import Json
from rag.sources.json_records import read_records
from rag.sources.marker import Marker
from rag.sources.urls import host_of, split_url

MARKER = Marker("forum", "rag_dump", "base_url")
# A file this small may take its address from its neighbours. A larger one is a dump of its own.
MAX_TOPICS_TO_BORROW = 20

_HOST = re.compile(r"(?:[\w-]+(?:\.[\w-]+)*|\[[0-9a-f:.]+\])(?::[0-9]+)?")
_PATH = re.compile(r"[\w%./~+-]*")
_FORUM_PAGE = re.compile(r"/(?:t/.*[0-9].*|c/.+|(?:latest|top|categories)(?:\.json)?)$")
# The host after user_avatar is the forum's, even when a CDN serves the picture.
_AVATAR = re.compile(r"/user_avatar/([\w-]+(?:\.[\w-]+)*)/")
_LOCAL_AVATAR = re.compile(r"((?:/[\w.~-]+)*?)/(?:user_avatar|letter_avatar(?:_proxy)?)/")
_LOCAL_HOST = re.compile(r"[\w-]+|[0-9.]+|.*:[0-9]+|\[.*")
_HREF = re.compile(r'href="(https?://[^"]+)"')


def normalise_base_url(url: str) -> str:
    """The forum's address, without a trailing slash, from that of any of its pages."""
    text = url.strip()
    parts = split_url(text if "://" in text else f"https://{text}")
    if parts and (parts.username or parts.password):
        raise RagError("The forum's address holds a user name or password. Give it without them.")
    if not parts or not _HOST.fullmatch(host_of(parts)) or not _PATH.fullmatch(parts.path):
        raise RagError(
            f"{url!r} is not a forum's address. Give one like https://discuss.pytorch.org."
        )
    folder = _FORUM_PAGE.sub("", parts.path.rstrip("/"))
    return f"{parts.scheme}://{host_of(parts)}{folder}"


def forum_at(url: str) -> str | None:
    try:
        return normalise_base_url(url)
    except RagError:
        return None


@dataclass(slots=True)
class _Evidence:
    topics: int = 0
    avatar_hosts: set[str] = field(default_factory=set)
    # Subfolders seen in relative avatar paths; "" is the top of the host.
    folders: set[str] = field(default_factory=set)
    # The scheme, host with port, and subfolder of the forum's links to itself, by host name.
    linked: dict[str, set[tuple[str, str, str]]] = field(default_factory=lambda: defaultdict(set))
    # The present host of a forum that has moved, by each old host that its links still name.
    former_hosts: dict[str, str] = field(default_factory=dict)

    def add(self, other: "_Evidence") -> None:
        self.topics += other.topics
        self.avatar_hosts |= other.avatar_hosts
        self.folders |= other.folders
        self.former_hosts |= other.former_hosts
        for host, addresses in other.linked.items():
            self.linked[host] |= addresses

    def hosts(self) -> set[str]:
        return self.avatar_hosts | (self.linked.keys() - self.former_hosts.keys())

    def address(self, host: str) -> str | None:
        """None if the topics disagree about the subfolder."""
        links = self.linked.get(host, set())
        from_avatars = self.folders if self.hosts() == {host} else set()
        folders = from_avatars or {folder for _, _, folder in links} or {""}
        if len(folders) > 1:
            return None
        # Public forums have moved to https while their old links have not.
        local = (f"{scheme}://{name}" for scheme, name, _ in links if _LOCAL_HOST.fullmatch(name))
        return max(local, default=f"https://{host}") + min(folders)


class Addresses:
    """Finds each topic's forum. Files are searched only when a topic cannot tell by itself."""

    def __init__(self, root: Path, files: Sequence[Path]) -> None:
        self._root = root
        self._files: dict[Path, list[Path]] = defaultdict(list)
        for path in files:
            self._files[path.parent].append(path)
        self._markers: dict[Path, str | None] = {}
        self._in_folder: dict[Path, _Evidence] = {}
        self._last_file: tuple[Path, _Evidence] | None = None

    def of(self, path: Path, topic: Json) -> str:
        if self._files and (marked := self.marked(path.parent)):
            return marked
        own = _evidence_in_topic(topic)
        hosts = own.avatar_hosts or own.hosts()
        if own.avatar_hosts and own.folders and (address := _sole_address(own, hosts)):
            return address
        if not self._files:
            raise FilesNeededError
        around = self._evidence_in_file(path)
        if around.topics <= MAX_TOPICS_TO_BORROW and (hosts or not around.hosts()):
            around = self._evidence_in_folder(path.parent)
        hosts = own.avatar_hosts or {
            host if host in around.avatar_hosts else around.former_hosts.get(host, host)
            for host in hosts
        }
        if address := _sole_address(around, hosts or around.hosts()):
            return address
        if len(around.hosts()) > 1:
            raise RagError(
                f"Cannot tell which forum topic {fields.positive(topic.get('id'))} in {path} is "
                f"from: it could be {' or '.join(sorted(around.hosts())[:3])}. "
                "Index each forum's files apart, with --base-url."
            )
        raise RagError(
            f"Cannot tell which forum {path} is from. "
            "Give its address with --base-url, such as --base-url https://discuss.pytorch.org."
        )

    def marked(self, folder: Path) -> str | None:
        if folder not in self._markers:
            address = _marked_address(folder)
            if not address and self._root.absolute() in folder.absolute().parents:
                address = self.marked(folder.parent)
            self._markers[folder] = address
        return self._markers[folder]

    def _evidence_in_file(self, path: Path) -> _Evidence:
        if self._last_file is None or self._last_file[0] != path:
            self._last_file = path, _search([path])
        return self._last_file[1]

    def _evidence_in_folder(self, folder: Path) -> _Evidence:
        if folder not in self._in_folder:
            self._in_folder[folder] = _search(self._files[folder])
        return self._in_folder[folder]


def _sole_address(evidence: _Evidence, hosts: set[str]) -> str | None:
    return evidence.address(*hosts) if len(hosts) == 1 else None


def _marked_address(folder: Path) -> str | None:
    written = MARKER.address_in(folder)
    if written is not None and not forum_at(written):
        path = folder / MARKER.file_name
        raise RagError(f"{path} has no valid base_url. Correct it, or give --base-url.")
    return written and forum_at(written)


def _search(files: Sequence[Path]) -> _Evidence:
    evidence = _Evidence()
    for path in files:
        for _, record in read_records(path):
            if isinstance(record, dict) and is_topic(record):
                evidence.add(_evidence_in_topic(record))
    return evidence


def _evidence_in_topic(topic: Json) -> _Evidence:
    evidence = _Evidence(topics=1)
    details = topic.get("details")
    people = fields.objects(details.get("participants")) if isinstance(details, dict) else []
    for person in (*posts_of(topic), *people):
        if isinstance(template := person.get("avatar_template"), str):
            if avatar := _AVATAR.search(template):
                evidence.avatar_hosts.add(avatar[1].lower())
            if local := _LOCAL_AVATAR.match(template):
                evidence.folders.add(local[1])
    for parts in _links_to_own_forum(topic):
        if (link := match_topic(parts)) and _HOST.fullmatch(host_of(parts)):
            address = parts.scheme, host_of(parts), link["folder"]
            evidence.linked[parts.hostname or ""].add(address)
    if len(evidence.avatar_hosts) == 1:
        (host,) = evidence.avatar_hosts
        evidence.former_hosts = dict.fromkeys(evidence.linked.keys() - {host}, host)
    return evidence


def _links_to_own_forum(topic: Json) -> Iterator[SplitResult]:
    """Links that Discourse marks as internal, and links to this very topic by slug and id."""
    own_path = f"/t/{fields.one_line(topic.get('slug'))}/{fields.positive(topic.get('id'))}"
    for post in posts_of(topic):
        links = fields.objects(post.get("link_counts"))
        urls = [link.get("url") for link in links if fields.flag(link.get("internal"))]
        if isinstance(cooked := post.get("cooked"), str) and own_path in cooked:
            own = re.compile(re.escape(own_path) + r"(?![0-9])")
            urls += [url for url in _HREF.findall(cooked) if own.search(url)]
        yield from filter(None, (split_url(fields.web_url(url) or "") for url in urls))
