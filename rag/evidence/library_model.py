"""Tells a layer inside a library's model, which the user cannot resize, from one of their own."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from rag.core.patterns import lazy
from rag.tracebacks import Frame

# These supply single layers, or wrap a model that someone else wrote.
_NOT_MODELS = lazy(
    r"(?:torch|torch_geometric|accelerate|peft|bitsandbytes|deepspeed|apex|fairscale|opacus"
    r"|lightning|pytorch_lightning|lightning_fabric|torchmetrics|captum|pytorch_grad_cam"
    r"|torchvision\.(?:transforms|ops))(?:\.|$)"
)
# Model code that was downloaded lies in a cache, not among the installed packages.
_DOWNLOADED = lazy(r"[/\\](transformers|diffusers)_modules[/\\]|[/\\](torch)[/\\]hub[/\\]")
_LOADED = lazy(
    r"\b(torchvision|timm)\.|\.from_pretrained\(|\bhub\.load\(|\b(?:weights|pretrained)="
)


def library_model(frames: Sequence[Frame], facts: Mapping[str, Any]) -> str:
    """The package whose model holds the failing layer, or "" if it is the user's or unknown."""
    layer = facts.get("layer", {})
    built = layer.get("built", {}).get("code", "")
    in_torch = frames and (frames[-1].module or "").startswith("torch.nn.")
    if in_torch and built and f"{layer['type']}(" in built:
        return ""
    for frame in reversed(frames):
        if downloaded := _DOWNLOADED.search(frame.path):
            return downloaded[1] or downloaded[2]
        if frame.module is None:
            break
        if "forward" in (frame.function or "") and not _NOT_MODELS.match(frame.module):
            return "" if _is_replaced(frame, facts["code"]) else frame.package
    # Calling a part of a model, as in `vgg.features(x)`, leaves only torch's frames.
    if in_torch and (loaded := _LOADED.search(built)):
        return loaded[1] or "library"
    return ""


def _is_replaced(frame: Frame, code: str) -> bool:
    """Whether the user assigns the layer that this frame calls, as in `model.fc = nn.Linear(`."""
    called = re.findall(r"self\.(\w+)\(", frame.code or "")
    return any(
        re.search(rf"(?<!\bself)\.{name}(?:\[-?\d+\]|\.\w+)? = \S*[A-Z]\w+\(", code)
        for name in called
    )
