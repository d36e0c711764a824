"""No built-in note makes turning off a check its ready answer."""

import re

from rag.core.guards import risks, risks_of_edit
from rag.rules.builtin import builtin_note, listings

CAUSES = [(name, cause) for name in listings() for cause in builtin_note(name).causes]
# The notes whose advice may name such a step in its first sentence, and why.
MAY_OPEN_WITH_ONE = {
    "builtin/cannot-reach-hub": "A slow download needs a longer timeout, and no rank is stuck.",
    "builtin/download-interrupted": "The same, for a wheel of several gigabytes.",
    "builtin/out-of-host-memory": "It names `kill -9` as a cause, not as a step.",
    "builtin/inplace-modified": "It says to remove `retain_graph=True`.",
    "builtin/model-code-uses-old-cache": "It says to remove `trust_remote_code=True`.",
    "builtin/opencv-packages-mixed": "It deletes only what the uninstalled packages left behind.",
    "builtin/tokenizer-class-unknown": "Only that code has the class, and the condition is first.",
}


def test_no_edit_lowers_a_guard():
    edits = [(name, edit) for name, cause in CAUSES for edit in cause.rules.texts["edit"]]
    assert edits
    assert [(name, edit) for name, edit in edits if risks_of_edit(*edit.split(" =>", 1))] == []


def test_no_advice_opens_by_lowering_a_guard():
    opening = {name for name, cause in CAUSES if risks(re.split(r"\.\s", cause.advice)[0])}
    assert opening - set(MAY_OPEN_WITH_ONE) == set()
