"""An attribute that is missing from a class."""

from rag.diagnosis.api.advice import ApiFinding, explain
from rag.diagnosis.api.classes import classes_named, is_theirs, kept_for, likely_libraries
from rag.diagnosis.api.context import Context
from rag.diagnosis.api.edits import name_change
from rag.diagnosis.api.errors import Missing
from rag.diagnosis.api.names import is_successor, stated_removal
from rag.diagnosis.api.spelling import nearest
from rag.environment.api_changes import (
    History,
    Replacement,
    libraries_defining,
    table,
)
from rag.results import Cause


def attribute_cause(missing: Missing, context: Context) -> Cause | None:
    for library, owner in classes_named(missing.owner, context):
        api = table(library)
        classes = [owner, *api.ancestors(owner)]
        kept = kept_for(library, [f"{one}.{missing.name}" for one in classes])
        history = api.member(owner, missing.name)
        if kept and not history:  # The class may be younger than the removal from its base.
            history = next(filter(None, (api.member(c, missing.name) for c in classes)), history)
        if history and not kept and context.caller.package == library:
            return _saved_by_older_release(missing, history)
        if history or kept:
            finding = _changed_attribute(missing, owner, history, kept, context)
            return explain(finding, context) if finding else None
    return _wrong_config(missing, context) or _misspelt_attribute(missing, context)


def _changed_attribute(
    missing: Missing, owner: str, history: History, kept: Replacement | None, context: Context
) -> ApiFinding | None:
    library, subject = history.table.library, f"`{missing.owner}.{missing.name}`"
    version = context.version(library)
    change = stated_removal(kept, version) or history.change(version)
    if not change:
        return None
    if kept:
        certain = owner != "Trainer" or context.closeness(library) > 0
        edit = name_change(context, kept)
        return ApiFinding(library, subject, change, context.advice(kept), certain, edit)
    guessed = not libraries_defining(missing.owner) and not context.bases(missing.owner)
    if guessed and not (context.closeness(library) == 2 or context.caller.is_remote_code):
        return None
    certain = not guessed and is_theirs(library, missing.owner, context)
    if change.kind == "added":
        # If an array lacks `device`, the user more likely took it for a tensor.
        return ApiFinding(library, subject, change) if certain and owner != "ndarray" else None
    new = _new_attribute(history, owner, missing.name, version)
    # Attributes can be set in ways that the table does not see, so a removal is sure only
    # with a successor or a known version.
    certain = certain and bool(new or version)
    return ApiFinding(
        library, subject, change, new.advice if new else None, certain, name_change(context, new)
    )


def _new_attribute(
    history: History, owner: str, name: str, version: str | None
) -> Replacement | None:
    api = history.table
    for one in [owner, *api.ancestors(owner)]:
        new = (api.successor(f"{one}.{name}") or "").rpartition(".")[2]
        if is_successor(new, name) and api.member(owner, new).mask & api.bit(version):
            return Replacement(f"Use `{new}` instead.", name=new)
    return None


def _saved_by_older_release(missing: Missing, history: History) -> Cause | None:
    """A library misses an attribute of its own object when an older release pickled that."""
    change = history.change(None)
    if not change or change.kind != "added" or change.until:
        return None
    distribution = history.table.distribution
    return Cause(
        title=f"This `{missing.owner}` may be from {distribution} before {change.release}",
        key="versions/object-of-older-release",
        advice=(
            f"`{missing.name}` came {change.when}, and an object that was pickled whole before "
            "that does not have it. Build the object anew with the installed release and load only "
            "the saved `state_dict()` or settings into it."
        ),
        confidence="low",
        check="This cause fits if the object was loaded from a file, and a newly built one works.",
    )


def _wrong_config(missing: Missing, context: Context) -> Cause | None:
    """Each trainer of TRL reads settings that only its own subclass of the arguments has."""
    frame = context.caller.frame
    if context.caller.package != "trl" or missing.owner != "TrainingArguments" or not frame:
        return None
    wanted = (frame.module or "").rpartition(".")[2].removesuffix("_trainer") + "Config"
    api = table("trl")
    config = nearest(wanted, api.listing("names", "trl", -1), cutoff=1)
    if not config or not api.member(config, missing.name):
        return None
    return Cause(
        title=f"This trainer needs a `{config}`, and got `TrainingArguments`",
        key="versions/trainer-config",
        advice=f"Pass `args=trl.{config}(...)`. It takes the same settings, and adds its own.",
        confidence="high",
        evidence=[f"`{missing.name}` is an attribute of `{config}`"],
    )


def _misspelt_attribute(missing: Missing, context: Context) -> Cause | None:
    owner, name = missing.owner, missing.name
    # `tensor.items()` is no misspelling of `item`: the object is of the wrong type.
    mistaken = owner == "ndarray" or name in dir(dict) + dir(list)
    if mistaken or context.caller.is_foreign or context.defines(owner):
        return None
    for library in likely_libraries(owner, context)[:1]:
        api = table(library)
        bit = api.bit(context.version(library))
        if api.member(owner, name) or not is_theirs(library, owner, context):
            return None
        classes = [owner, *api.ancestors(owner)]
        members = [member for one in classes for member in api.listing("members", one, bit)]
        if close := nearest(name, members, cutoff=0.87):
            new = Replacement(f"Write `{close}` in place of `{name}`.", name=close)
            return Cause(
                title=f"`{owner}` has no `{name}`; the nearest real name is `{close}`",
                key="versions/misspelt-attribute",
                advice=new.advice,
                change=name_change(context, new),
                confidence="low",
                check=f"This cause fits if you meant to have a `{owner}` there.",
                location=context.caller.location,
            )
    return None
