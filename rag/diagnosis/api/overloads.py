"""A call that fits no form of a compiled function, such as torch's. The message lists the forms."""

import re

from rag.diagnosis.api.context import Context
from rag.diagnosis.api.edits import keyword_change
from rag.diagnosis.api.spelling import likely_rename
from rag.environment.api_changes import Replacement
from rag.results import Cause

_MOST_FORMS = 4
_CHECK = "Print the type of each argument: this cause fits if one is not what the call takes."


def overload_cause(context: Context) -> Cause | None:
    function, keyword = context.missing.owner, context.missing.name
    if cause := numpy_on_a_tensor(context):
        return cause
    taken = re.findall(r" (\w+)(?= = |,|$)", ", ".join(_forms(context)))
    if context.caller.is_foreign or not (new := likely_rename(keyword, taken)):
        return None
    rename = Replacement.of_keyword(keyword, new)
    return Cause(
        title=f"`{function}` has no `{keyword}`; it takes `{new}`",
        key="rule/call",
        advice=rename.advice,
        confidence="low",
        location=context.caller.location,
        change=keyword_change(context, {keyword: rename}),
    )


def numpy_on_a_tensor(context: Context) -> Cause | None:
    """NumPy hands `mean` and the like to the object's own method, with NumPy's keywords."""
    frames, function = context.error.frames, context.missing.owner
    if not (frames and (frames[-1].module or "").endswith(".fromnumeric")) or "." in function:
        return None
    return Cause(
        title=f"NumPy's `{function}` is given a tensor",
        key="rule/call",
        advice=(
            f"Call the tensor's own method, `x.{function}(...)`, or give NumPy an array: "
            "`x.detach().cpu().numpy()`."
        ),
        confidence="low",
        check=_CHECK,
        location=context.own_line,
    )


def overload_guess(context: Context) -> Cause | None:
    function, forms, message = context.missing.owner, _forms(context), context.error.message[:2000]
    got = re.search(r" got \(([\w., =]*)\)", message)
    given = [each for each in got[1].split(", ") if each] if got else []
    first = forms[0] if forms else ""
    if re.search(r"must be tuple of Tensors, not Tensor", message) or (
        given[:2] == ["Tensor", "Tensor"] and first.startswith("tuple of Tensors")
    ):
        title = f"`{function}` takes its tensors in one list"
        advice = f"Write `{function}([a, b])` in place of `{function}(a, b)`."
    elif re.search(r"must be (?:int|tuple of ints)\b.{0,40}\bfloat\b", message) or (
        given[:1] in (["tuple"], ["float"]) and first.startswith("tuple of ints size")
    ):
        title = f"`{function}` needs an integer, and gets something else"
        advice = "`/` makes a float, even of `4 / 2`. Divide with `//` where it is worked out."
        advice += " A size may also be `None`, a tuple, or a string from a config." if got else ""
    elif "NoneType" in given[:1]:
        title = f"`{function}` is given `None`"
        advice = "Find the argument that is `None`, and give it a value where it is made."
    elif got and forms:
        title = f"The arguments of `{function}` fit none of its forms"
        shown = "\n".join(f"- `{function}({form})`" for form in forms[:_MOST_FORMS])
        advice = f"It got `({', '.join(given)})`. Change them to fit one of these:\n\n{shown}"
    else:
        return None
    return Cause(
        title=title,
        key="rule/call",
        advice=advice,
        confidence="low",
        check=_CHECK,
        location=context.own_line,
    )


def _forms(context: Context) -> list[str]:
    """Those for named tensors are left out, since hardly anyone uses them."""
    forms = re.findall(
        r"(?m)(?:^ ?\*|but expected) \(([^`\n]{0,400})\)$", context.error.message[:5000]
    )
    return [form for form in forms if not re.search(r"\bnames? \w", form)]
