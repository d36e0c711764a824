"""Makes the words beside a filled value agree with it: "an int", "1 channel"."""

import re

from rag.core.patterns import lazy

# Stands before each filled value.
VALUE = "\4"
_ARTICLE = lazy(r"(?<!\S)([Aa])n? (?=`?\x04(\w+))")
# Also what is read by the letter, as `ndarray` and `LSTM` are, and numbers such as 8 and 11.
_VOWEL_SOUND = lazy(r"[aeioAEIO]|[Uu][np](?!i)[a-z]|n[dnp]|[FHLMNRSX][A-Z]{2}|8|1[18]$")
_PLURAL = lazy(
    r"(?<![\d.,-])(?<!\d and )(\x041 (?:(?:input|output|image|more) )?)(?:(class)es|(byte"
    r"|channel|dimension|element|feature|frame|gradient|head|input|label|output|parameter|pixel"
    r"|position|row|sample|score|sequence|state|step|target|tensor|token|value|weight)s)\b"
)


def agreeing(marked: str) -> str:
    """The text without its marks. Code is left as it is."""

    def is_code(found: re.Match[str]) -> bool:
        return found.string.count("`", 0, found.start()) % 2 == 1

    def article(found: re.Match[str]) -> str:
        if is_code(found):
            return found[0]
        return f"{found[1]}n " if _VOWEL_SOUND.match(found[2]) else f"{found[1]} "

    def singular(found: re.Match[str]) -> str:
        return found[0] if is_code(found) else found[1] + (found[2] or found[3])

    return _PLURAL.sub(singular, _ARTICLE.sub(article, marked)).replace(VALUE, "")
