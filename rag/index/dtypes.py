"""The dtypes that a message names, whichever way its PyTorch version spelled them."""

import re

# float32 is left out: it is the other party to nearly every mismatch, so it tells none apart.
_SPELLINGS = re.compile(
    r"(?P<float64>float64|double)|(?P<bfloat16>bfloat16)|(?P<float16>float16|half)"
    r"|(?P<int64>int64|\blong(?:tensor)?\b)|(?P<int32>int32|\bint(?:tensor)?\b)"
    r"|(?P<uint8>uint8|\bbyte(?:tensor)?\b|unsigned char)|(?P<bool>\bbool)",
    re.IGNORECASE,
)
# More than this is a list of what is supported.
_MOST = 3


def unusual_dtypes(text: str) -> list[str]:
    found = {str(match.lastgroup) for match in _SPELLINGS.finditer(text)}
    return sorted(found) if len(found) <= _MOST else []
