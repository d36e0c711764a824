"""A call that fits no form of a compiled function, such as torch's. The message lists the forms."""

import re

from rag.diagnosis.api.context import Context
from rag.diagnosis.api.edits import keyword_change
from rag.diagnosis.api.spelling import likely_rename
from rag.results import Cause

_MOST_FORMS = 4
_ARRAYS = ("numpy.ndarray", "list", "Series", "DataFrame")


def overload_cause(context: Context) -> Cause | None:
    function, keyword, frames = context.missing.owner, context.missing.name, context.error.frames
    if frames and (frames[-1].module or "").endswith(".fromnumeric"):
        return Cause(
            title=f"NumPy's `{function}` is given a tensor",
            key="rule/call",
            advice=(
                f"Call the tensor's own method, `x.{function}(...)`, or give NumPy an array: "
                "`x.detach().cpu().numpy()`."
            ),
            confidence="high",
        )
    taken = re.findall(r" (\w+)(?= = |,|$)", ", ".join(_forms(context)))
    if context.caller.is_foreign or not (new := likely_rename(keyword, taken)):
        return None
    advice = f"Replace `{keyword}=` with `{new}=`."
    return Cause(
        title=f"`{function}` has no `{keyword}`; it takes `{new}`",
        key="rule/call",
        advice=advice,
        confidence="low",
        location=context.caller.location,
        change=keyword_change(context, {keyword: advice}),
    )


def overload_guess(context: Context) -> Cause | None:
    function, forms = context.missing.owner, _forms(context)
    got = re.search(r" got \(([\w., =]*)\)", context.error.message)
    if not (got and forms):
        return None
    given = [each for each in got[1].split(", ") if each]
    kinds = [each.rpartition("=")[2] for each in given]
    title = f"The arguments of `{function}` fit none of its forms"
    if kinds[:2] == ["Tensor", "Tensor"] and forms[0].startswith("tuple of Tensors"):
        title = f"`{function}` takes its tensors in one list"
        advice = f"Write `{function}([a, b])` in place of `{function}(a, b)`."
    elif kinds[0:1] and kinds[0] in _ARRAYS and all(f.startswith("Tensor ") for f in forms):
        title = f"`{function}` is given a `{kinds[0]}`, and needs a tensor"
        advice = "Use `torch.as_tensor(values)` for numbers, or `torch.stack(values)` for tensors."
    elif forms[0].startswith("tuple of ints size") and {"tuple", "float"} & set(kinds[:1]):
        title = f"A size that reaches `{function}` is not a whole number"
        advice = (
            "Check each size that you give the layer or the function. `/` makes a float, so divide "
            "with `//`. A size may also be `None`, a tuple, or a string from a config."
        )
    elif context.missing.name:
        advice = f"None of them has `{context.missing.name}=`."
    else:
        advice = "Change the arguments to fit one of them."
    shown = "\n".join(f"- `{function}({form})`" for form in forms[:_MOST_FORMS])
    return Cause(
        title=title,
        key="rule/call",
        advice=f"{advice} It got `({', '.join(given)})`, and takes:\n\n{shown}",
        confidence="low",
        check="Print the type of each argument before the call.",
        location=context.caller.location,
    )


def _forms(context: Context) -> list[str]:
    """Those for named tensors are left out, since hardly anyone uses them."""
    forms = re.findall(
        r"(?m)(?:^ ?\*|but expected) \(([^`\n]{0,400})\)$", context.error.message[:5000]
    )
    return [form for form in forms if not re.search(r"\bnames? \w", form)]
