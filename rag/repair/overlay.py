"""Gives this process a private copy of every file system, and no network but its own loopback.

Every path reads as it did. What is written goes to memory, and is gone with the last process.
"""

import fcntl
import os
import re
import shutil
import socket
import struct
from contextlib import suppress
from itertools import count
from pathlib import Path

from rag.repair.kernel import call

_NEW_MOUNTS, _NEW_HOSTNAME, _NEW_USER, _NEW_NETWORK = 0x20000, 0x4000000, 0x10000000, 0x40000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 0x1, 0x20, 0x1000, 0x4000, 0x40000
_DETACH = 0x2
# A remount must keep nosuid, nodev and noexec, which have the same values in statvfs.
_LOCKED_FLAGS = 0x2 | 0x4 | 0x8
_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1

# They hold devices and the kernel's state, not the user's files. A GPU is reached through them.
_SHARED = (Path("/dev"), Path("/proc"), Path("/sys"))
_MEMORY = Path("/dev/shm")
_MOST_WRITTEN = "40%"
_LARGEST_COPY = 1 << 20


def enter(project: Path) -> None:
    """Call it before any thread starts. Raises OSError where the kernel does not allow it."""
    _unshare()
    call("mount", None, "/", None, _RECURSIVE | _PRIVATE, None)
    in_memory = os.open(_MEMORY, os.O_PATH)
    call("mount", "tmpfs", str(_MEMORY), "tmpfs", 0, f"size={_MOST_WRITTEN}")
    layers = _Layers()
    layers.mirror(Path("/"))
    # Datasets are often kept there.
    layers.overlay(Path(f"/proc/self/fd/{in_memory}"), _MEMORY)
    os.close(in_memory)
    for own in (Path.home().resolve(), project):
        # Without root, an overlay cannot copy a folder of someone else's that leads to these.
        if own.is_dir() and not layers.has_mounts_below(own):
            layers.overlay(own, own)
    os.chroot(layers.root)
    os.chdir(project)
    _start_loopback()


class _Layers:
    def __init__(self) -> None:
        self.root = _MEMORY / "root"
        self._numbers = count()
        table = Path("/proc/self/mountinfo").read_text(errors="surrogateescape").splitlines()
        points = (re.sub(r"\\(\d{3})", lambda m: chr(int(m[1], 8)), x.split()[4]) for x in table)
        self._above_mounts = {parent for point in points for parent in Path(point).parents}

    def has_mounts_below(self, folder: Path) -> bool:
        return folder in self._above_mounts

    def mirror(self, real: Path) -> None:
        copy = self._copy_of(real)
        if real.is_symlink():
            copy.symlink_to(real.readlink())
        elif real.is_file() and real.stat().st_size <= _LARGEST_COPY:
            shutil.copy2(real, copy)
        elif real.is_file():
            copy.touch()
            _bind_read_only(real, copy)
        elif real.is_dir():
            copy.mkdir()
            self._mirror_folder(real, copy)

    def overlay(self, real: Path, at: Path) -> None:
        upper, work = (_MEMORY / f"{name}-{next(self._numbers)}" for name in ("upper", "work"))
        upper.mkdir()
        work.mkdir()
        shutil.copymode(real, upper)
        lower = re.sub(r"([\\,:])", r"\\\1", str(real))
        options = f"lowerdir={lower},upperdir={upper},workdir={work}"
        call("mount", "overlay", str(self._copy_of(at)), "overlay", 0, options)

    def _mirror_folder(self, real: Path, copy: Path) -> None:
        if real in _SHARED:
            call("mount", str(real), str(copy), None, _BIND | _RECURSIVE, None)
        elif self.has_mounts_below(real):  # An overlay would hide them.
            for entry in real.iterdir():
                with suppress(PermissionError):  # The job could not read it either.
                    self.mirror(entry)
        else:
            try:
                self.overlay(real, real)
            except OSError:  # Not every file system can lie under an overlay.
                _bind_read_only(real, copy)

    def _copy_of(self, real: Path) -> Path:
        return self.root / real.relative_to("/")


def _unshare() -> None:
    user, group = os.geteuid(), os.getegid()
    kinds = _NEW_MOUNTS | _NEW_HOSTNAME | _NEW_NETWORK
    try:
        call("unshare", kinds)
    except PermissionError:
        call("unshare", kinds | _NEW_USER)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _bind_read_only(real: Path, copy: Path) -> None:
    call("mount", str(real), str(copy), None, _BIND, None)
    try:
        locked = os.statvfs(real).f_flag & _LOCKED_FLAGS
        call("mount", None, str(copy), None, _REMOUNT | _BIND | _READ_ONLY | locked, None)
    except OSError:
        call("umount2", str(copy), _DETACH)  # It must not stay writable.
        raise


def _start_loopback() -> None:
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    # The ranks of a job find each other by the host's name.
    socket.sethostname("localhost")
