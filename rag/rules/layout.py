"""Where a note's causes and their rules stand, however its Markdown was typed."""

import re

from rag.core.patterns import lazy

CAUSE_FENCE = "```cause"
RULES = lazy(r"^```cause\n(.*?)^```$", re.MULTILINE | re.DOTALL)

_OPENING = lazy(r"^[^\S\n]*(`{3,}|~{3,})[^\S\n]*causes?:?[^\S\n]*$", re.I | re.MULTILINE)
_FENCED = lazy(
    r"^(?P<indent>[^\S\n]*)(?P<mark>`{3,}+|~{3,}+)(?P<language>[^`\n]*)\n"
    # A fence that was left open must not swallow the next cause.
    r"(?P<code>(?:(?!```cause\n)[^\n]*+\n)*?)[^\S\n]*(?P=mark)[`~]*[^\S\n]*$",
    re.MULTILINE,
)
# `## Heading`, perhaps with closing hashes, or a line over a row of dashes.
_HEADING = lazy(
    r"^[^\S\n]*(#{2,6})[^\S\n]*(\S.*?)(?:[^\S\n]+#+)?[^\S\n]*$|^(\w.*)\n-{3,}[^\S\n]*$", re.M
)
_OWN_RULE = lazy(r"^\s*(?:(?:proved|likely|unlikely)\s+if|weight)\s*:", re.I | re.MULTILINE)


def split_causes(body: str) -> tuple[str, list[tuple[str, str]]]:
    """The text above the first cause, and each cause's heading and text, with plain fences."""
    if not _OPENING.search(body):
        return body, []
    body = _FENCED.sub(_plain_fence, body.replace("\r\n", "\n"))
    body = _OPENING.sub(CAUSE_FENCE, body)
    prose = _FENCED.sub(lambda block: "\0" * len(block[0]), body)
    blocks, headings, start = list(RULES.finditer(body)), [], 0
    for block in blocks:
        above = list(_HEADING.finditer(prose, start, block.start()))
        # One right above the block is its own. Otherwise deeper ones are parts of the cause.
        if above and prose[above[-1].end() : block.start()].strip():
            above = [each for each in above if each[1] == "##"] or above
        if above:
            is_marked = above[-1][1] == "##" and not prose[above[-1].end() : block.start()].strip()
            # A first block that weighs nothing holds what all causes share.
            if is_marked or start or (len(blocks) > 1 and _OWN_RULE.search(block[1])):
                headings.append(above[-1])
        start = block.end()
    ends = [*(each.start() for each in headings), len(body)]
    return body[: ends[0]], [
        (" ".join((each[2] or each[3]).split()), body[each.end() : end])
        for each, end in zip(headings, ends[1:], strict=True)
    ]


def _plain_fence(block: re.Match[str]) -> str:
    if _OPENING.match(block[0]):
        return f"{CAUSE_FENCE}\n{block['code']}```"
    if block["indent"] or "```" in block["code"]:
        return block[0]
    return f"```{block['language'].strip()}\n{block['code']}```"
