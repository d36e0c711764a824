"""The wording of a cause that a release explains. Who made the call decides the remedy."""

from dataclasses import dataclass

from rag.diagnosis.api.context import Context
from rag.environment.api_changes import LIBRARIES, OLDEST_CURRENT, Change, series
from rag.environment.stack import package_name
from rag.results import Cause

_BUILT_TOGETHER = ("torch", "torchvision", "torchaudio")


@dataclass(frozen=True, slots=True)
class Finding:
    library: str
    # As the user would say it: "`torch.rfft`", "the `verbose` argument of `ReduceLROnPlateau`".
    subject: str
    change: Change
    # What to write now, in whole sentences.
    rewrite: str | None = None
    # False when the class or function might be another with the same name.
    certain: bool = True


def explain(finding: Finding, context: Context) -> Cause:
    library, change, caller = finding.library, finding.change, context.caller
    distribution, version = LIBRARIES[library], context.version(library)
    if change.kind == "added":
        title = f"{finding.subject} needs a newer {distribution}: it came {change.when}"
        if caller.package:
            title = f"`{caller.package}` uses {finding.subject}, which {distribution} added "
            title += f"only {change.when}"
        advice = _upgrade(finding, version) + _torch_too(finding, context)
    elif caller.is_user or caller.frame is None:
        title = f"{finding.subject} was removed from {distribution} {change.when}"
        advice = _rewrite(finding, context)
    else:
        user = f"`{caller.package}`" if caller.package else "The model's downloaded code"
        title = f"{user} uses {finding.subject}, which {distribution} removed {change.when}"
        advice = _pin(finding, context)
    if change.kind == "removed" and change.until:
        advice += f" It is back in {distribution} {change.until} and later."
    state = "has it" if change.kind == "added" else "does not have it"
    return Cause(
        title=sentence(title),
        advice=advice,
        confidence="high" if finding.certain else "low",
        evidence=[
            f"{distribution} {change.release} {state}",
            *([f"{distribution} {version} is installed"] if version else []),
        ],
        check=None if finding.certain else version_check(library, change),
        location=caller.location,
    )


def sentence(text: str) -> str:
    return f"T{text[1:]}" if text.startswith("the ") else text


def version_check(library: str, change: Change) -> str:
    side = (
        f"older than {change.release}" if change.kind == "added" else f"{change.release} or newer"
    )
    return f"`python -m pip show {LIBRARIES[library]}` gives a version that is {side}."


def pin_command(library: str, change: Change) -> str:
    return _install(library, f"<{change.release}")


def _install(library: str, versions: str, flag: str = "") -> str:
    command = f'`pip install {flag}"{LIBRARIES[library]}{versions}"`'
    if library not in _BUILT_TOGETHER:
        return command
    return f"{command} (with the matching {'torchvision' if library == 'torch' else 'torch'})"


def _upgrade(finding: Finding, version: str | None) -> str:
    change, distribution = finding.change, LIBRARIES[finding.library]
    limit = f",<{change.until}" if change.until else ""
    # The table has one patch of each release. Another may lack the name, and would meet the floor.
    command = _install(finding.library, f">={change.release}{limit}", "" if version else "-U ")
    reason = f"You have {version}." if version else "Yours is most likely older."
    gone = f" It was removed again in {change.until}." if change.until else ""
    return f"Upgrade {distribution}: {command}. {reason}{gone}"


def _torch_too(finding: Finding, context: Context) -> str:
    """Upgrading NumPy alone would break a torch that is built for NumPy 1."""
    torch = context.version("torch")
    if finding.library != "numpy" or not torch or (series(finding.change.release) or ()) < (2, 0):
        return ""
    from rag.environment.compatibility import first_for_numpy_2

    first = first_for_numpy_2()
    if (series(torch) or ()) >= (series(first) or ()):
        return ""
    return f" Your torch {torch} is built for NumPy 1, so move to torch {first} or newer with it."


def _rewrite(finding: Finding, context: Context) -> str:
    command = pin_command(finding.library, finding.change)
    if not finding.rewrite:
        return (
            f"Pin an older {LIBRARIES[finding.library]} with {command}, or rewrite the code "
            "without it. No successor is on record."
        )
    if context.caller.frame is None:
        return f"{finding.rewrite} If a package makes the call, upgrade that, or pin: {command}."
    if (series(finding.change.release) or ()) <= OLDEST_CURRENT.get(LIBRARIES[finding.library], ()):
        return finding.rewrite
    return f"{finding.rewrite} To run the code unchanged, pin instead: {command}."


def _pin(finding: Finding, context: Context) -> str:
    caller, distribution = context.caller, LIBRARIES[finding.library]
    pin = f"pin {distribution}: {pin_command(finding.library, finding.change)}"
    if caller.is_remote_code:
        return (
            f"That code was written for an older release, so {pin}. If {distribution} now includes "
            f"the model, load it without `trust_remote_code=True` instead."
        )
    if known := package_name(caller.package or ""):
        return (
            f"Upgrade {known}, which is too old for this {distribution}: "
            f"`pip install -U {known}`. If you cannot, {pin}."
        )
    return f"Upgrade `{caller.package}` if it has a newer release; otherwise {pin}."
