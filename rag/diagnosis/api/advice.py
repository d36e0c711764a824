"""The wording of a cause that a release explains. Who made the call decides the remedy."""

from dataclasses import dataclass

from rag.diagnosis.api.context import Context
from rag.environment.api_changes import LIBRARIES, OLDEST_CURRENT, ApiChange
from rag.environment.commands import Plan
from rag.environment.installer import install, outgrow
from rag.environment.stack import package_name, series
from rag.results import Cause, Change


@dataclass(frozen=True, slots=True)
class ApiFinding:
    library: str
    # As the user would say it: "`torch.rfft`", "the `verbose` argument of `ReduceLROnPlateau`".
    subject: str
    change: ApiChange
    # What to write now, in whole sentences.
    rewrite: str | None = None
    # False when the class or function might be another with the same name.
    certain: bool = True
    # The rewrite, made in the user's source.
    edit: Change | None = None
    # The first of several removals, if the pin must undo them all.
    earliest: ApiChange | None = None


def explain(finding: ApiFinding, context: Context) -> Cause:
    library, change, caller = finding.library, finding.change, context.caller
    distribution, version = LIBRARIES[library], context.version(library)
    if change.kind == "added":
        title = f"{finding.subject} needs a newer {distribution}: it came {change.when}"
        if caller.package:
            title = f"`{caller.package}` uses {finding.subject}, which {distribution} added "
            title += f"only {change.when}"
        advice = _catch_up(finding, context)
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
        key=f"versions/api-{change.kind}",
        advice=advice,
        confidence="high" if finding.certain else "low",
        evidence=[
            f"{distribution} {change.release} {state}",
            *([f"{distribution} {version} is installed"] if version else []),
        ],
        check=None if finding.certain else version_check(library, change),
        location=caller.location,
        change=finding.edit if change.kind == "removed" else None,
    )


def sentence(text: str) -> str:
    return f"T{text[1:]}" if text.startswith("the ") else text


def version_check(library: str, change: ApiChange) -> str:
    side = (
        f"older than {change.release}" if change.kind == "added" else f"{change.release} or newer"
    )
    return f"Run `python -m pip show {LIBRARIES[library]}`: this cause fits if it is {side}."


def pin_before(library: str, change: ApiChange, context: Context) -> Plan:
    return install(context.setup(), f"{LIBRARIES[library]}<{change.release}")


def upgrade(library: str, lead: str, context: Context) -> str:
    """For when no release is known to have the fix."""
    return install(context.setup(), LIBRARIES[library], upgrade=True).markdown(lead)


def _catch_up(finding: ApiFinding, context: Context) -> str:
    change, distribution = finding.change, LIBRARIES[finding.library]
    version = context.version(finding.library)
    limit = f",<{change.until}" if change.until else ""
    plan = install(context.setup(), f"{distribution}>={change.release}{limit}")
    reason = f"You have {version}." if version else "Yours is most likely older."
    gone = f" It was removed again in {change.until}." if change.until else ""
    remedy = plan.markdown(f"Upgrade {distribution}")
    return f"{remedy} {reason}{gone}" if plan.commands else f"{reason} {remedy}"


def _rewrite(finding: ApiFinding, context: Context) -> str:
    distribution, change = LIBRARIES[finding.library], finding.earliest or finding.change
    pin = pin_before(finding.library, change, context)
    if not finding.rewrite:
        pinning = pin.markdown(f"Pin an older {distribution}")
        return f"{pinning} Or rewrite the code without it. rag knows no replacement."
    if context.caller.frame is None:
        upgrade_it = "If a package makes the call, upgrade that"
        rest = pin.markdown(f"{upgrade_it}, or pin") if pin.commands else f"{upgrade_it}."
        return f"{finding.rewrite} {rest}"
    if not pin.commands or series(change.release) <= OLDEST_CURRENT.get(distribution, ()):
        return finding.rewrite
    gap = "\n\n" if "\n" in finding.rewrite else " "
    return f"{finding.rewrite}{gap}{pin.markdown('To run the code unchanged, pin instead')}"


def _pin(finding: ApiFinding, context: Context) -> str:
    caller, distribution = context.caller, LIBRARIES[finding.library]
    pin = pin_before(finding.library, finding.change, context)
    if caller.is_remote_code:
        return (
            f"That code was written for an older release. {pin.markdown(f'Pin {distribution}')} "
            f"If {distribution} now includes the model, load it without `trust_remote_code=True` "
            "instead."
        )
    known, missing = package_name(caller.package or ""), context.missing
    if not known:
        otherwise = pin.markdown(f"Otherwise pin {distribution}")
        return f"Upgrade `{caller.package}` if it has a newer release. {otherwise}"
    too_old = f"Upgrade {known}, which is too old for this {distribution}"
    least = outgrow(context.setup(), known, missing.owner, missing.name, finding.change.release)
    if least and least.commands:
        otherwise = pin.markdown(f"If you cannot, pin {distribution}") if pin.commands else ""
        return f"{least.markdown(too_old)} {otherwise}".rstrip()
    # No newer release is known to work, so the pin comes first.
    newest = least or install(context.setup(), known, upgrade=True)
    if not pin.commands:
        return f"{newest.markdown(too_old)} {'' if newest.commands else pin.markdown('')}".rstrip()
    otherwise = newest.markdown(f"Or try a newer {known}") if newest.commands else ""
    pinning = pin.markdown(f"This {known} needs an older {distribution}")
    return f"{pinning} {otherwise}".rstrip()
