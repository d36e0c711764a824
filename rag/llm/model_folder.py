"""Finds the folder of a transformers model, downloading as little as possible."""

import json
import logging
from pathlib import Path

from rag.embedding import hub
from rag.errors import RagError, first_line

log = logging.getLogger(__name__)
_SETTINGS = (
    "generation_config.json",
    "chat_template.jinja",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "merges.txt",
)
_VOCABULARIES = ("tokenizer.json", "tokenizer.model", "vocab.json")
# In order of preference: a repository often holds the same weights in both formats.
_WEIGHTS = (("model", ".safetensors"), ("pytorch_model", ".bin"))


def model_folder(name: str) -> Path:
    if hub.is_folder(name):
        folder = Path(name).expanduser()
        if defect := _defect(folder):
            raise RagError(
                f"The model folder {folder} {defect}. "
                "Give --llm a folder that transformers saved, or a hub name."
            )
        return folder
    return hub_model_folder(
        name,
        revision=None,
        if_unreachable=f"Check the name and the network, or run `hf download {name} --local-dir "
        "DIR` on a connected machine, copy DIR here and pass --llm DIR.",
        if_unusable="Name another with --llm, or serve this one and pass --llm-url.",
    )


def hub_model_folder(
    name: str, revision: str | None, *, if_unreachable: str, if_unusable: str
) -> Path:
    """From the cache, or else downloaded. The keywords are the remedies that errors end with."""
    cached = hub.cached_snapshot(name, revision)
    if cached and not _defect(cached):
        return cached
    try:
        folder = _download(name, revision)
    except Exception as error:  # The client's HTTP library differs between its releases.
        raise RagError(
            f"The model {name} is not on this machine, and could not be downloaded "
            f"({first_line(error)}). {if_unreachable}"
        ) from error
    if folder is None:
        raise RagError(f"{name} holds no model that transformers can load. {if_unusable}")
    return folder


def size_in_words(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"


def _defect(folder: Path) -> str | None:
    if not folder.is_dir():
        return "does not exist"
    if not (folder / "config.json").is_file():
        return "has no config.json"
    if not any((folder / file).is_file() for file in _VOCABULARIES):
        return "has no tokenizer"
    if not any(_has_weights(folder, stem + suffix) for stem, suffix in _WEIGHTS):
        return "lacks weights"
    return None


def _has_weights(folder: Path, file: str) -> bool:
    try:
        shards = json.loads((folder / f"{file}.index.json").read_bytes())["weight_map"]
        return all((folder / shard).is_file() for shard in set(shards.values()))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return (folder / file).is_file()


def _download(name: str, revision: str | None) -> Path | None:
    """Files are asked for by name, since some mirrors of the hub do not list them."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    from rag.llm.download_progress import reporting_bar

    hub.silence_retry_warnings()
    disable_progress_bars()
    folder = Path(hf_hub_download(name, "config.json", revision=revision)).parent
    weights = _weights(name, folder.name)
    if not weights:
        return None
    total = sum(_size(name, file, folder.name) or 0 for file in weights)
    size = size_in_words(total) if total else "size unknown"
    log.info("Downloading %s (%s) from huggingface.co; it is downloaded once.", name, size)
    for file in (*_SETTINGS, *_VOCABULARIES):
        if _size(name, file, folder.name) is not None:
            hf_hub_download(name, file, revision=folder.name)
    # Weights come last, so that an interrupted download never looks complete.
    for file in weights:
        bar = reporting_bar(f"{name} ({size})" if len(weights) == 1 else f"{file} of {name}")
        hf_hub_download(name, file, revision=folder.name, tqdm_class=bar)
    return folder


def _weights(name: str, commit: str) -> list[str]:
    from huggingface_hub import hf_hub_download

    for stem, suffix in _WEIGHTS:
        if _size(name, stem + suffix, commit) is not None:
            return [stem + suffix]
        if _size(name, index := f"{stem}{suffix}.index.json", commit) is not None:
            shards = json.loads(Path(hf_hub_download(name, index, revision=commit)).read_bytes())
            named = set(shards["weight_map"].values())
            return sorted(file for file in named if Path(file).name == file)
    return []


def _size(name: str, file: str, commit: str) -> int | None:
    """None if the repository has no such file."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError

    try:
        return get_hf_file_metadata(hf_hub_url(name, file, revision=commit)).size or 0
    except HfHubHTTPError as error:
        if error.response.status_code == 404:
            return None
        raise
