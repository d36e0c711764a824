"""Settings. A flag beats an environment variable, which beats the file, which beats a default."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any, Literal, get_args

from rag.core import remotes
from rag.core.redaction import without_secrets
from rag.core.remotes import Remote
from rag.core.text import decode
from rag.errors import RagError, first_line

Device = Literal["auto", "cpu", "cuda", "mps"]
Backend = Literal["auto", "onnx", "torch"]
Coverage = Literal["lean", "all"]
LeastStatus = Literal["accepted", "likely", "any"]
PathLike = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class Settings:
    """For a build, None means "as the index has it", or the default for a new index."""

    index: Path
    # A missing default index means "use the built-in notes"; a missing chosen one is a mistake.
    index_is_default: bool = False
    sources: tuple[str, ...] = ()
    base_url: str | None = None
    tags: tuple[str, ...] = ()
    model: str | None = None
    query_prefix: str | None = None
    passage_prefix: str | None = None
    device: Device = "auto"
    backend: Backend = "auto"
    embed: Coverage | None = None
    k: int = 5
    status: LeastStatus = "likely"
    inspect: bool = True
    notes: tuple[str, ...] = ()
    # The default of the command line's `--online`. `Assistant.ask` never reads it.
    online: bool = False
    # Whether the threads that `--online` kept are searched. An evaluation leaves them out.
    use_kept: bool = True
    remotes: tuple[Remote, ...] | None = None
    llm: str | None = None
    llm_url: str | None = None
    llm_url_gets_paste: bool = False

    def overridden(self, **flags: Any) -> "Settings":
        return replace(self, **{name: flag for name, flag in flags.items() if flag is not None})


def home() -> Path:
    if chosen := os.environ.get("RAG_HOME"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_data_path("rag", appauthor=False)


def config_file(config: PathLike | None = None) -> Path:
    return Path(config or os.environ.get("RAG_CONFIG") or home() / "config.toml").expanduser()


def add_to_config(file: Path, toml: str) -> None:
    """Keeps the user's own lines and comments."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file = file.resolve()
    before = "".join(decode([file.read_bytes()])).rstrip() if file.exists() else ""
    draft = file.with_name(f".{file.name}.new")
    draft.write_bytes(f"{before}\n{toml}".lstrip().encode())
    if file.exists():
        draft.chmod(file.stat().st_mode)
    draft.replace(file)


def load_settings(index: PathLike | None = None, config: PathLike | None = None) -> Settings:
    data = home()
    file = config_file(config)
    values = _read(file) if config or os.environ.get("RAG_CONFIG") or file.is_file() else {}
    configured = values.pop("index", None)
    chosen = index or os.environ.get("RAG_INDEX") or configured
    folder = Path(chosen).expanduser() if chosen else data / "index"
    return Settings(index=folder, index_is_default=not chosen, **values)


def parse_date(text: str, name: str) -> str:
    try:
        return date.fromisoformat(text[:10]).isoformat()
    except ValueError:
        raise RagError(
            f"{name} is {text!r}, which is not a date. Write it as 2023-07-01."
        ) from None


_Check = tuple[str, Callable[[Any], bool]]
_TEXT: _Check = ("a string", lambda value: isinstance(value, str))
_SWITCH: _Check = ("true or false", lambda value: isinstance(value, bool))
_PATHS: _Check = (
    "a list of paths",
    lambda value: isinstance(value, list) and all(isinstance(item, str) for item in value),
)


def _one_of(choices: Any) -> _Check:
    return f"one of {', '.join(get_args(choices))}", lambda value: value in get_args(choices)


_KEYS: dict[str, _Check] = {
    "index": _TEXT,
    "sources": _PATHS,
    "notes": _PATHS,
    "base_url": _TEXT,
    "tags": ("a list of tags", _PATHS[1]),
    "model": _TEXT,
    "query_prefix": _TEXT,
    "passage_prefix": _TEXT,
    "device": _one_of(Device),
    "backend": _one_of(Backend),
    "embed": _one_of(Coverage),
    "k": ("a whole number from 1 up", lambda value: type(value) is int and value > 0),
    "status": _one_of(LeastStatus),
    "inspect": _SWITCH,
    "online": _SWITCH,
    "remotes": (remotes.EXPECTED, remotes.are_remotes),
    "llm": _TEXT,
    "llm_url": _TEXT,
    "llm_url_gets_paste": _SWITCH,
}


def _read(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        values = tomllib.loads("".join(decode([path.read_bytes()])))
    except OSError as error:
        raise RagError(
            f"Cannot read the config {path}: {first_line(error)}. Check the path."
        ) from error
    except (ValueError, RecursionError) as error:
        raise RagError(f"{path} is not valid TOML: {first_line(error)}. Correct it.") from error
    for key, value in values.items():
        if key not in _KEYS:
            raise RagError(f"{path} has the unknown key {key!r}. The keys are {', '.join(_KEYS)}.")
        expected, check = _KEYS[key]
        if not check(value):
            shown = without_secrets(repr(value))
            raise RagError(f"In {path}, {key} is {shown}. It must be {expected}.")
    if "remotes" in values:
        values["remotes"] = tuple(map(remotes.remote_of, values["remotes"]))
    return _anchored(values, path.absolute().parent)


def _anchored(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Paths count from the file, so that a config works from any directory."""

    def anchor(path: str) -> str:
        return os.path.normpath(folder / Path(path).expanduser())

    values["tags"] = tuple(values.get("tags", ()))
    if "index" in values:
        values["index"] = anchor(values["index"])
    for key in ("model", "llm"):
        if values.get(key, "").startswith("."):
            values[key] = anchor(values[key])
    for key in ("sources", "notes"):
        values[key] = tuple(map(anchor, values.get(key, ())))
    return values
