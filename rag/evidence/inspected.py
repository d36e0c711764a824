"""Turns what the probe recorded into the facts that the notes' conditions read."""

from collections.abc import Iterator, Mapping
from typing import Any

from rag.evidence.construction import ConstructionSites

_AS_RECORDED = (
    "operands",
    "line_values",
    "frames",
    "guard",
    "lookup",
    "loader",
    "batch",
    "optimizers",
    "state_dict",
    "grad_enabled",
    "inference_mode",
    "autocast",
    "graph",
    "cut",
    "memory",
    "versions",
    "python",
    "files",
    "killed",
)


def inspected_facts(inspection: Mapping[str, Any]) -> dict[str, Any]:
    """The facts of docs/notes.md. One that is unknown is left out."""
    facts = {name: inspection[name] for name in _AS_RECORDED if name in inspection}
    if "frames" in inspection:
        library = [frame for frame in inspection["frames"] if not frame["is_user"]]
        facts["inner"] = {n: value for frame in library for n, value in frame["variables"].items()}
    if "variables" in inspection:
        innermost_first = inspection["variables"]
        facts["variables"] = {value["name"]: value for value in reversed(innermost_first)}
        facts["tensors"] = list(_tensors(innermost_first))
    cells = inspection.get("cells", {})
    if cells:  # The rest may be earlier attempts at these.
        facts["cells"] = {name: cells[name] for name in facts.get("files", ()) if name in cells}
    sites = ConstructionSites(cells, inspection.get("stack", ()))
    if "origins" in facts.get("loader", ()):
        facts["loader"] = loader = dict(facts["loader"])
        if built := sites.find("DataLoader", loader.pop("origins")):
            loader["built"] = built
    if inspection.get("layers"):
        facts["layers"] = [_located(layer, sites) for layer in inspection["layers"]]
        facts["layer"] = facts["layers"][-1]
    if inspection.get("models"):
        facts["models"] = [_located(model, sites) for model in inspection["models"]]
        facts["model"] = facts["models"][0]
    return facts


def _tensors(values: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Those that have a name of their own come before those inside containers."""
    yield from (value for value in values if value["kind"] in ("tensor", "array"))
    if inside := [item for value in values for item in value.get("items", ())]:
        yield from _tensors(inside)


def _located(module: Mapping[str, Any], sites: ConstructionSites) -> dict[str, Any]:
    """The module, and those that it names, with the line that builds each."""
    found = {name: value for name, value in module.items() if name != "origins"}
    if str(found.get("name")).isdigit():  # A part of a Sequential.
        found["name"] = f"layer {found['name']}"
    if built := sites.find(module["type"], module["origins"]):
        found["built"] = built
    for relative in ("previous", "next", "last"):
        if isinstance(module.get(relative), Mapping):
            found[relative] = _located(module[relative], sites)
    if "last" in module and "modules" in module:
        found["modules"] = [_located(leaf, sites) for leaf in module["modules"]]
    return found
