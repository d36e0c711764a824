"""Who may ask: the names that the server answers to, and its token."""

import hmac
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address

from rag.core.http import is_loopback
from rag.errors import RagError

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+?)\.?)(?::\d{1,5})?")
_VISIBLE_ASCII = re.compile(r"[!-~]*")


@dataclass(frozen=True, slots=True)
class ServerAccess:
    names: frozenset[str] = frozenset()
    token: str | None = field(default=None, repr=False)

    def knows(self, host_header: str) -> bool:
        """Another site can point its domain at this server. An IP address cannot be so abused."""
        name = _name_in(host_header)
        return name is not None and (name in {"localhost", *self.names} or bool(_address(name)))

    def admits(self, authorization: str) -> bool:
        if self.token is None:
            return True
        scheme, _, given = authorization.partition(" ")
        matches = hmac.compare_digest(given.strip().encode(), self.token.encode())
        return matches and scheme.lower() == "bearer"


def access_for(host: str, allowed: Sequence[str], token: str, no_token: bool) -> ServerAccess:
    names = {host.lower()}
    for given in allowed:
        name = _name_in(given)
        if name is None:
            raise RagError(f"--allow-host is {given!r}. Give a bare name, like rag.example.org.")
        names.add(name)
    token = "" if no_token else token.strip()
    if not _VISIBLE_ASCII.fullmatch(token):
        raise RagError("RAG_TOKEN holds a space or a character outside ASCII. Choose another.")
    # An allowed name counts too: it means that a proxy brings other machines to loopback.
    outside = sorted(name for name in names if not is_loopback(name))
    if outside and not token and not no_token:
        raise RagError(
            f"Other machines may reach {outside[0]!r}. "
            "Set RAG_TOKEN to a secret, or pass --no-token to answer anyone."
        )
    return ServerAccess(frozenset(names), token or None)


def _name_in(host_header: str) -> str | None:
    found = _HOST.fullmatch(host_header.lower())
    return (found[1] or found[2]) if found else None


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None
