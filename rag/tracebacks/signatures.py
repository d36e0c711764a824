import re


def mask(text: str) -> str:
    return " ".join(re.sub(r"(?<![\w.])\d+(?:\.\d+)?(?:x\d+)*(?!\w)", "N", text).split())
