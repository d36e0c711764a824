"""How much memory a model may still take. Linux kills a process that takes more."""

import re
from pathlib import Path

# A container's limit, and what it holds that cannot be reclaimed, in cgroups v2 and v1.
_CGROUPS = (
    ("memory.max", "memory.stat", "anon"),
    ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
)


def free_memory(root: Path = Path("/")) -> int | None:
    """In bytes; None where the system does not tell."""
    kilobytes = _number(root / "proc/meminfo", "MemAvailable:")
    bounds = [] if kilobytes is None else [kilobytes * 1024]
    cgroup = root / "sys/fs/cgroup"
    for limit_file, usage_file, held in _CGROUPS:
        if limit := _number(cgroup / limit_file, ""):
            bounds.append(max(limit - (_number(cgroup / usage_file, held) or 0), 0))
    return min(bounds, default=None)


def _number(path: Path, label: str) -> int | None:
    try:
        found = re.search(rf"^{label}\s*(\d+)", path.read_text(), re.MULTILINE)
    except OSError:
        return None
    return int(found[1]) if found else None
