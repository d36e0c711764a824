"""Where a GitHub's API is, and the token for it, both as `gh` has them."""

import os
import subprocess
from dataclasses import dataclass
from urllib.parse import urlsplit

from rag.core.http import is_loopback
from rag.errors import RagError
from rag.sources.github.links import Repository, repository_at
from rag.sources.urls import site_of, split_url

_PUBLIC = "github.com"
_SECONDS_FOR_GH = 5


@dataclass(frozen=True, slots=True)
class Site:
    # With its port, if it has one.
    host: str

    @classmethod
    def default(cls) -> "Site":
        named = os.environ.get("GH_HOST", "").strip() or _PUBLIC
        if not (host := _host_in(named)):
            raise RagError("GH_HOST is not a host. Set it to one like github.example.org.")
        return cls(host)

    @classmethod
    def at(cls, url: str) -> "Site | None":
        """Only GH_HOST can name an Enterprise Server, so no other host is offered its token."""
        site = cls(_host_in(url) or "")
        is_named = site.host == _host_in(os.environ.get("GH_HOST", ""))
        return site if site.is_cloud or is_named else None

    @property
    def is_cloud(self) -> bool:
        return self.host == _PUBLIC or self.host.endswith(".ghe.com")

    @property
    def is_local(self) -> bool:
        return is_loopback(urlsplit(f"//{self.host}").hostname or "")

    @property
    def scheme(self) -> str:
        return "http" if self.is_local else "https"

    @property
    def rest(self) -> str:
        return (
            f"https://api.{self.host}" if self.is_cloud else f"{self.scheme}://{self.host}/api/v3"
        )

    @property
    def graphql(self) -> str:
        return f"{self.rest.removesuffix('/v3')}/graphql"

    @property
    def token_variables(self) -> tuple[str, str]:
        if self.is_cloud:
            return "GH_TOKEN", "GITHUB_TOKEN"
        return "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"

    @property
    def how_to_log_in(self) -> str:
        return f"set {self.token_variables[0]} or run `gh auth login`"

    def repository(self, name: str) -> Repository:
        return Repository(self.scheme, self.host, name)

    def repository_in(self, url: str) -> Repository:
        found = repository_at(url)
        # These would be read as steps of the API's path.
        if not found or {".", "..", ""} & set(found.name.split("/")):
            raise RagError(
                f"That is not a repository. Give one like https://{self.host}/OWNER/REPO."
            )
        return self.repository(found.name)

    def token(self) -> str | None:
        variables = self._environment()
        given = (variables.get(name, "").strip() for name in self.token_variables)
        token = next(filter(None, given), None) or self._token_of_gh(variables)
        if token and not (token.isascii() and token.isprintable()):
            raise RagError(
                f"The token has an invalid character. To replace it, {self.how_to_log_in}."
            )
        return token

    def _environment(self) -> dict[str, str]:
        """GH_TOKEN is for github.com, or else for the one ghe.com host that GH_HOST names."""
        named = Site(_host_in(os.environ.get("GH_HOST", "")) or _PUBLIC)
        owner = named.host if named.is_cloud else _PUBLIC
        hidden = self.token_variables if self.is_cloud and self.host != owner else ()
        return {name: value for name, value in os.environ.items() if name not in hidden}

    def _token_of_gh(self, variables: dict[str, str]) -> str | None:
        try:
            printed = subprocess.check_output(
                ["gh", "auth", "token", "--hostname", self.host],
                env=variables,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=_SECONDS_FOR_GH,
            )
        except (OSError, subprocess.SubprocessError):
            return None
        return printed.decode(errors="replace").strip() or None


def _host_in(address: str) -> str | None:
    parts = split_url(address if "://" in address else f"https://{address.strip()}")
    host = site_of(parts) if parts else None
    return _PUBLIC if host == f"api.{_PUBLIC}" else host
