"""What Linux's control groups know of a job's memory."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# Version 1 writes "no limit" as a number near the largest there is.
_NO_LIMIT = 1 << 60


@dataclass(frozen=True, slots=True)
class _Files:
    events: str
    limit: str
    peak: str


_VERSION_1 = _Files("memory.oom_control", "memory.limit_in_bytes", "memory.max_usage_in_bytes")
_VERSION_2 = _Files("memory.events", "memory.max", "memory.peak")


class MemoryWatch:
    """Make it before the job starts: the group's count of kills includes earlier jobs'."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._folders, self._files = _groups(root)
        self._before = self._kills()

    def facts(self) -> dict[str, int] | None:
        """`oom_kills` since the start, and the `limit` and `peak` in bytes where they are known."""
        kills = self._kills()
        if kills is None or self._before is None:
            return None
        facts = {"oom_kills": kills - self._before}
        limits = [_number(folder / self._files.limit) for folder in self._folders]
        if set_limits := [limit for limit in limits if limit and limit < _NO_LIMIT]:
            facts["limit"] = min(set_limits)
        if peak := _number(self._folders[0] / self._files.peak):
            facts["peak"] = peak
        return facts

    def _kills(self) -> int | None:
        if not self._folders:
            return None
        return _number(self._folders[0] / self._files.events, "oom_kill ")


def _groups(root: Path) -> tuple[list[Path], _Files]:
    """Our memory group, which the job inherits, and those above it."""
    with suppress(OSError, ValueError):
        rows = (row.split(":", 2) for row in (root / "proc/self/cgroup").read_text().splitlines())
        groups = {name: path for _, names, path in rows for name in names.split(",")}
        controller = "memory" if "memory" in groups else ""
        files = _VERSION_1 if controller else _VERSION_2
        own = Path(groups.get(controller, "").lstrip("/"))
        # A container may see its own group at the top, under the name that the host gave it.
        folders = [root / "sys/fs/cgroup" / controller / path for path in (own, *own.parents)]
        return [folder for folder in folders if (folder / files.events).exists()], files
    return [], _VERSION_2


def _number(file: Path, label: str = "") -> int | None:
    with suppress(OSError):
        if found := re.search(rf"^{label}(\d+)$", file.read_text(), re.MULTILINE):
            return int(found[1])
    return None
