"""Picks, from all that the probe recorded, what belongs to the error that is asked about."""

from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

from rag.probe.collecting import fingerprint
from rag.tracebacks import Error

ProbeSnapshot = dict[str, Any]

# What a process knows of an error that it raises again for its worker.
_SURROUNDINGS = ("line_values", "loader", "models", "optimizers", "versions", "python")


def inspection_of(error: Error, snapshots: Sequence[ProbeSnapshot]) -> ProbeSnapshot | None:
    """`snapshots` come oldest first. Of two that fit equally well, the later one is taken."""
    printed = {_place(frame.path, frame.line) for frame in error.frames}

    def likeness(snapshot: ProbeSnapshot) -> tuple[bool, int]:
        stack = {_place(frame["file"], frame["line"]) for frame in snapshot["stack"]}
        return snapshot["fingerprint"] == fingerprint(error.message), len(stack & printed)

    name = (error.type or "").rpartition(".")[2]
    # With no type, the program printed the message alone.
    alike = [s for s in reversed(snapshots) if (s["error"] == name if name else likeness(s)[0])]
    relays = [snapshot for snapshot in alike if _is_relayed(snapshot)]
    originals = [s for s in alike if not _is_relayed(s) and any(likeness(s))]
    if not originals:
        return _joined({}, relays[0]) if relays else None
    original = max(originals, key=likeness)
    family = (original["pid"], original["parent_pid"])
    relay = next((snapshot for snapshot in relays if snapshot["pid"] in family), None)
    return _joined(original, relay) if relay else original


def _place(file: str, line: int | None) -> tuple[str, int | None]:
    # pytest prints relative paths. This kind of path splits at either slash.
    return PureWindowsPath(file).name, line


def _is_relayed(snapshot: ProbeSnapshot) -> bool:
    """Whether torch raised it again on behalf of a DataLoader worker or a replica."""
    return any(
        frame["function"] == "reraise" and frame["file"].endswith("_utils.py")
        for frame in snapshot["stack"][-1:]
    )


def _joined(original: ProbeSnapshot, relay: Mapping[str, Any]) -> ProbeSnapshot:
    """A worker's stack starts at its own loop, so the program's variables come from its parent."""
    joined = original | {n: relay[n] for n in _SURROUNDINGS if n in relay and not original.get(n)}
    joined["variables"] = original.get("variables", []) + relay.get("variables", [])
    joined["named"] = relay.get("named", []) + original.get("named", [])
    joined["files"] = list(dict.fromkeys(original.get("files", []) + relay.get("files", [])))
    return joined
