"""PyTorch rewords its errors between versions. The built-in notes list each one's wordings."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Rewordings:
    # From 0 to 1: how likely it is that these are wordings of the user's error.
    belief: float
    words: list[frozenset[str]]

    def all_words(self) -> list[str]:
        return [word for wording in self.words for word in sorted(wording)]
