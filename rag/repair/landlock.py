"""Forbids this process and its children to write outside one folder. It takes no privilege."""

import os
import struct
from pathlib import Path

from rag.repair.kernel import call

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH, _NO_NEW_PRIVILEGES = 1, 1, 38
_WRITE_FILE = 1 << 1
# Writing a file; removing, making and moving anything; truncating.
_CHANGES = _WRITE_FILE | sum(1 << bit for bit in range(4, 15))
# Before this version, a file could still be truncated.
_LEAST_VERSION = 3
# The processes of a job share tensors and locks there.
_SHARED_MEMORY = Path("/dev/shm")


def confine_to(folder: Path, project: Path) -> None:
    """Raises OSError where the kernel cannot do it."""
    if call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION) < _LEAST_VERSION:
        raise OSError("this kernel's Landlock is too old")
    if project.is_relative_to(_SHARED_MEMORY):
        raise OSError(f"the project is in {_SHARED_MEMORY}, which every job may write to")
    ruleset = call("syscall", _CREATE_RULESET, struct.pack("Q", _CHANGES), 8, 0)
    allowed = dict.fromkeys((folder, _SHARED_MEMORY), _CHANGES)
    allowed |= dict.fromkeys((Path("/dev"), Path("/proc")), _WRITE_FILE)
    for path, access in allowed.items():
        beneath = os.open(path, os.O_PATH)
        call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", access, beneath), 0)
        os.close(beneath)
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
