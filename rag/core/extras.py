"""Optional dependencies, and how to get them."""

from importlib.util import find_spec

from rag.errors import RagError

_DISTRIBUTION = "traceback-rag"
_MODULES = {
    "torch": ("sentence_transformers", "transformers", "torch"),
    "serve": ("fastapi", "uvicorn"),
    "mcp": ("mcp",),
    "ray": ("ray",),
}


def installed(extra: str) -> bool:
    return all(find_spec(module) for module in _MODULES[extra])


def install_hint(extra: str) -> str:
    """Never a bare name, which pip would look up on PyPI."""
    if origin := _origin():
        return f'run `pip install "{_DISTRIBUTION}[{extra}] @ {origin}"`'
    return f'run `pip install ".[{extra}]"` in a checkout of rag'


def _origin() -> str | None:
    """The wheel or the repository that this copy was installed from, as the installer noted it."""
    import json
    from importlib import metadata

    try:
        noted = json.loads(metadata.distribution(_DISTRIBUTION).read_text("direct_url.json") or "")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    if source := noted.get("vcs_info"):
        return f"{source['vcs']}+{noted['url']}@{source['commit_id']}"
    return str(noted["url"]) if "archive_info" in noted else None


def require(extra: str, purpose: str) -> None:
    if not installed(extra):
        raise RagError(f"{purpose} needs the `{extra}` extra: {install_hint(extra)}.")
