"""The dtypes that a message names, whichever way its PyTorch version spelled them."""

import re
from collections.abc import Sequence

from rag.core.patterns import lazy

_SPELLINGS = lazy(
    r"(?P<float64>float64|double)|(?P<bfloat16>bfloat16)|(?P<float16>float16|half)"
    r"|(?P<float32>float32|\bfloat(?:tensor)?\b)|(?P<int64>int64|\blong(?:tensor)?\b)"
    r"|(?P<int32>int32|\bint(?:tensor)?\b)|(?P<uint8>uint8|\bbyte(?:tensor)?\b|unsigned char)"
    r"|(?P<bool>\bbool)",
    re.IGNORECASE,
)
# A message that names more dtypes than this is listing the supported ones.
_MOST = 4
# Nearly every mismatch involves this dtype, so it does not tell them apart.
_USUAL = {"float32"}


def named_dtypes(text: str) -> list[str]:
    found = list(dict.fromkeys(str(match.lastgroup) for match in _SPELLINGS.finditer(text)))
    return found if len(found) <= _MOST else []


def agreement(ours: Sequence[str], theirs: Sequence[str]) -> float:
    """From -1 to 1. Swapped dtypes count half: versions differ on which one is "expected"."""
    one, other = set(ours) - _USUAL, set(theirs) - _USUAL
    if not one or not other:
        return 0.0
    return 1.0 if ours == theirs else 0.5 if one & other else -1.0
