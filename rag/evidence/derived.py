"""Facts that many notes share, worked out from the others. rules/schema.py declares them."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rag.evidence.program import PlaceRecord
from rag.rules.expressions import Facts

_PREDICTS = r"(?i)user\.\w*(?:predict|infer|classify|eval|valid|test)"
_LAUNCHED = r"(?i)\[rank\d+\]|local_rank|torchrun|ChildFailedError|deepspeed"
_BUILDING = (
    r"pip-build-env|build_meta|builds-v0|(?:Getting requirements|Failed) to build|egg_info"
    r"|build backend|Preparing metadata"
)


def outside_forward(facts: Facts) -> PlaceRecord:
    return next(dict(place) for place in facts["stack"] if place["function"] != "forward")


def tensor_operands(facts: Facts) -> list[dict[str, Any]]:
    return [value for value in facts["operands"] if value.get("kind") == "tensor"]


def loss_call(facts: Facts) -> dict[str, Any]:
    inner = (frame["variables"] for frame in reversed(facts["frames"]) if not frame["is_user"])
    return next(dict(names) for names in inner if {"input", "target"} <= names.keys())


def label_name(facts: Facts) -> str:
    target = loss_call(facts)["target"]
    return next(
        str(value["name"])
        for value in reversed(facts["line_values"])
        if "name" in value and all(value.get(key) == target[key] for key in ("shape", "dtype"))
    )


def is_inference(facts: Facts) -> bool:
    named = any(re.search(_PREDICTS, call) for call in facts["calls"])
    return named or bool(facts.get("inference_mode")) or not facts["grad_enabled"]


def is_distributed(facts: Facts) -> bool:
    return re.search(_LAUNCHED, facts["log"]) is not None


def in_package_build(facts: Facts) -> bool:
    return re.search(_BUILDING, facts["log"]) is not None


_DERIVED: tuple[Callable[[Facts], object], ...] = (
    outside_forward,
    tensor_operands,
    loss_call,
    label_name,
    is_inference,
    is_distributed,
    in_package_build,
)


def derived_facts(facts: Facts) -> dict[str, Any]:
    """One that needs an unknown fact, or finds nothing, is left out."""
    found = {}
    for derive in _DERIVED:
        with suppress(KeyError, StopIteration):
            found[derive.__name__] = derive(facts)
    return found
