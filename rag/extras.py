"""Optional dependencies, and how to get them."""

from importlib.util import find_spec

from rag.errors import RagError

_MODULES = {
    "torch": ("sentence_transformers", "transformers", "torch"),
    "serve": ("fastapi", "uvicorn"),
    "mcp": ("mcp",),
    "ray": ("ray", "pyarrow", "pandas"),
}


def installed(extra: str) -> bool:
    return all(find_spec(module) for module in _MODULES[extra])


def install_hint(extra: str) -> str:
    # Never the bare name: `rag` on PyPI is someone else's package.
    return f'run `pip install ".[{extra}]"` in a checkout of rag'


def require(extra: str, purpose: str) -> None:
    if not installed(extra):
        raise RagError(f"{purpose} needs the `{extra}` extra: {install_hint(extra)}.")
