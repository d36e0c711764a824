"""What the user's versions alone say about an error."""

import re

from rag.core.findings import Basis, Fault, Finding
from rag.diagnosis.api.errors import read_missing
from rag.evidence.failure import Failure

# A conflict's key, and what an error that comes of that conflict would mention.
_SYMPTOMS = {
    "versions/built-for-another-torch/torchvision": r"torchvision",
    "versions/built-for-another-torch/torchaudio": r"torchaudio",
    "versions/built-for-another-torch/xformers": r"xformers",
    "versions/built-for-another-torch/flash-attn": r"flash.attn",
    "versions/numpy-2": r"numpy\.(?:core|dtype)|_ARRAY_API|Numpy is not|NumPy \d",
    "versions/gpu-misfit": r"kernel image|driver|not compiled with CUDA|No CUDA GPUs|sm_\d+",
}


def api_change(failure: Failure) -> list[Finding]:
    error = failure.paste.error
    if error is None:
        return []
    # A file that shadows a package can fail in any way while it is imported.
    is_importing = any(frame.function == "<module>" for frame in error.frames[1:])
    if not is_importing and not read_missing(error):
        return []
    from rag.diagnosis.api.causes import api_findings

    return api_findings(failure, error)


def unknown_api_change(failure: Failure) -> list[Finding]:
    error = failure.paste.error
    if error is None or not (missing := read_missing(error)):
        return []
    from rag.diagnosis.api.causes import guesses

    return guesses(failure, error, missing)


def related_conflicts(failure: Failure) -> list[Finding]:
    """Many environments have a stale package, so one counts only if the error involves it."""
    error, environment = failure.paste.error, failure.environment
    if not (error and environment and "torch" in environment.packages):
        return []
    said = " ".join([error.message, *(frame.module or "" for frame in error.frames[-2:])])
    wanted = {key for key, symptom in _SYMPTOMS.items() if re.search(symptom, said)}
    if not wanted:
        return []
    from rag.diagnosis.doctor import conflicts

    causes = conflicts(failure.setup())
    return [
        Finding(cause, Basis.CONFLICT, fault=Fault.PACKAGES)
        for cause in causes
        if cause.key in wanted
    ]
