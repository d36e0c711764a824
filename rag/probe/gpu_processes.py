"""The other jobs on one GPU, from `nvidia-smi`."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from .passive import Record

_QUERY = ["--query-compute-apps=gpu_uuid,pid,used_memory", "--format=csv,noheader,nounits"]
# Launchers give all ranks of a job the same value in one of these.
_JOB_VARIABLES = ("MASTER_PORT", "SLURM_JOB_ID", "PMIX_NAMESPACE", "RAY_JOB_ID")


def other_jobs(uuid: str, reserved: int) -> list[Record] | None:
    """None if they cannot be told from this job, whose allocator holds `reserved` bytes."""
    listing = subprocess.run(
        ["nvidia-smi", *_QUERY],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=3,
        check=True,
    )
    rows = [line.split(", ") for line in listing.stdout.splitlines()]
    used = {
        int(row[1]): int(row[2]) << 20
        for row in rows
        if len(row) == 3
        and row[0].removeprefix("GPU-") == uuid.removeprefix("GPU-")
        and all(map(str.isdigit, row[1:]))
    }
    # In a container the driver may list the host's pids, so that any row could be this process.
    if used.get(os.getpid(), -1) < reserved:
        return None
    return [{"pid": pid, "bytes": size} for pid, size in used.items() if _is_another_job(pid)]


def _is_another_job(pid: int) -> bool:
    try:
        if os.getpgid(pid) == os.getpgrp():
            return False
        theirs = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
    except ProcessLookupError:  # It has ended, as other ranks do when one fails.
        return False
    except OSError:  # Another user's.
        return True
    ours = [f"{name}={os.environ[name]}" for name in _JOB_VARIABLES if name in os.environ]
    return not any(os.fsencode(entry) in theirs for entry in ours)
