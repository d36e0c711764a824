"""A cause as a diagnoser reports it, before the causes are ranked."""

from dataclasses import dataclass
from enum import Enum, auto

from rag.results import Cause


class Basis(Enum):
    """What a finding rests on. `diagnosis/rank.py` says which counts first."""

    # A team's note that lists this message.
    TEAM_NOTE = auto()
    # A team's note that lists no message, and that the search found.
    SEARCHED_TEAM_NOTE = auto()
    # A built-in note on this message.
    NOTE = auto()
    # A built-in note on a message that any program can print.
    GENERIC_NOTE = auto()
    # A built-in note on an earlier message of the log, such as a warning.
    EARLIER_MESSAGE = auto()
    # A built-in note on a message with nearly the same words.
    SIMILAR_NOTE = auto()
    # A built-in note on the symptom that the text describes.
    SYMPTOM = auto()
    # The table of what each release of a library added and removed.
    API_CHANGE = auto()
    # A library lacks a name, and the table does not say why.
    VERSION_GUESS = auto()
    # A name or an argument is missing, and only the traceback hints at why.
    GUESS = auto()
    # Installed packages do not fit together, and the error involves one of them.
    CONFLICT = auto()
    # A general rule, from the program's values, its source or the installed libraries.
    RULE = auto()
    # The line that made the failing value, found by following that value back.
    TRACE = auto()
    # What the ranks of a job did, compared with each other.
    RANKS = auto()
    # The order in which a notebook's cells ran.
    CELLS = auto()
    # Seen in the running job.
    WATCH = auto()
    # The message says what to do.
    STATED = auto()
    # The fix of a solved thread.
    THREAD = auto()


class Fault(Enum):
    """What has to change."""

    CODE = auto()
    PACKAGES = auto()


@dataclass(frozen=True, slots=True)
class Finding:
    cause: Cause
    basis: Basis
    # These two compare the causes of one note.
    proved: bool = False
    odds: float = 1.0
    # What a post that gives this fix would say, if not the advice.
    words: str = ""
    # The keys of its note's causes that no fact rules out, the likeliest first.
    possible: tuple[str, ...] = ()
    # None if it is something else, such as the data or the machine, or may be either.
    fault: Fault | None = None

    @property
    def is_sure(self) -> bool:
        return self.cause.confidence == "high"
