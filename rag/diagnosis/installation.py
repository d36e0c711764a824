"""What the user's versions alone say about an error."""

import re

from rag.diagnosis.api.errors import read_missing
from rag.diagnosis.evidence import Evidence
from rag.results import Cause

# A conflict's title, and what an error that comes of that conflict would mention.
_SYMPTOMS = {
    r"torch ?vision": r"torchvision",
    r"torchaudio": r"torchaudio",
    r"xformers": r"xformers",
    r"flash.attn": r"flash.attn",
    r"numpy": r"numpy\.(?:core|dtype)|_ARRAY_API|Numpy is not|NumPy \d",
    r"gpu|driver|cuda": r"kernel image|driver|not compiled with CUDA|No CUDA GPUs|sm_\d+",
}


def api_change(evidence: Evidence) -> list[Cause]:
    error = evidence.paste.error
    if error is None:
        return []
    # A file that shadows a package can fail in any way while it is imported.
    is_importing = any(frame.function == "<module>" for frame in error.frames[1:])
    if not is_importing and not read_missing(error):
        return []
    from rag.diagnosis.api.causes import api_causes

    return api_causes(error, evidence.environment, evidence.files, evidence.setup)


def unknown_api_change(evidence: Evidence) -> Cause | None:
    error = evidence.paste.error
    if error is None or not read_missing(error):
        return None
    from rag.diagnosis.api.skew import version_skew

    return version_skew(error, evidence.setup)


def related_conflicts(evidence: Evidence) -> list[Cause]:
    """Many environments have a stale package, so one counts only if the error involves it."""
    error, environment = evidence.paste.error, evidence.environment
    if not (error and environment and "torch" in environment.packages):
        return []
    said = " ".join([error.message, *(frame.module or "" for frame in error.frames[-2:])])
    wanted = [title for title, symptom in _SYMPTOMS.items() if re.search(symptom, said)]
    if not wanted:
        return []
    from rag.diagnosis.doctor import conflicts

    return [
        each
        for each in conflicts(evidence.setup())
        if re.search("|".join(wanted), each.title, re.I)
    ]
