"""What a reader leaves out, and why."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

OTHER_FILE = "not a thread file"
# These reasons mean that the thread was read correctly, but has nothing left to index.
WITHDRAWN = ("no readable post", "private message")


@dataclass(frozen=True, slots=True)
class Skipped:
    path: Path
    position: str | None
    # A short fixed phrase to count by.
    reason: str
    # One line with the cause and the remedy.
    detail: str
    # Damage, as opposed to an unrelated file or a topic with nothing to index.
    broken: bool


class Unreadable(Exception):
    """Raised where a fault is seen. The caller knows the place, and makes a Skipped of it."""

    def __init__(self, reason: str, detail: str, *, broken: bool) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail
        self.broken = broken

    def __reduce__(self) -> tuple[object, ...]:
        return partial(Unreadable, broken=self.broken), (self.reason, self.detail)

    def at(self, path: Path, position: str | None = None) -> Skipped:
        return Skipped(path, position, self.reason, self.detail, self.broken)


def broken_record(cause: str) -> Unreadable:
    return Unreadable("broken record", f"{cause}. Repair it or download it again.", broken=True)


def cut_off() -> Unreadable:
    return Unreadable("cut off", "The file ends too early. Download it again.", broken=True)


def other_file(cause: str) -> Unreadable:
    detail = f"{cause}. Move it out of the source to silence this."
    return Unreadable(OTHER_FILE, detail, broken=False)


def no_readable_post() -> Unreadable:
    detail = "All its posts are removed, empty or system messages. There is nothing to do."
    return Unreadable("no readable post", detail, broken=False)
