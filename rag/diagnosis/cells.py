"""In a notebook: a name whose cell failed or has not run, and an object of an outdated class."""

from rag.core.findings import Basis, Finding
from rag.core.patterns import lazy
from rag.evidence.failure import Failure
from rag.results import Cause, Location

_UNDEFINED = lazy(r"name '(\w+)' is not defined$")
_CELL = lazy(r"In ?\[|ipython-input|ipykernel_")


def cell_causes(failure: Failure) -> list[Finding]:
    order = failure.inspection.get("cell_order", {})
    if found := order.get("failed"):
        cause = Cause(
            title=f"The cell that sets `{found['name']}` failed before it got there",
            advice=f"Mend the {found['error']} in `In[{found['cell']}]` and run that cell again. "
            "Then run this one.",
            confidence="high",
            key="rule/cell-failed",
            location=Location(found["file"], found["line"], found["code"]),
        )
    elif found := order.get("not_run"):
        cause = Cause(
            title=f"The cell that sets `{found['name']}` has not run in this kernel",
            advice=f"Run code cell {found['position']}, counted from the top, and then this one. "
            "A kernel that restarts forgets every variable, though the old outputs stay.",
            confidence="high",
            key="rule/cell-not-run",
        )
    elif found := order.get("outdated"):
        name = f"`{found['name']}`" if found["name"] else "the object"
        cause = Cause(
            title=f"An earlier version of `{found['class']}` made {name}",
            advice=f"Run the cell that makes {name} again, and those that make anything from it, "
            "such as an optimizer. Defining a class again does not change the objects that "
            "exist. A new model starts untrained, so first save any weights that you need.",
            confidence="high",
            key="rule/outdated-object",
            evidence=[f"`In[{found['cell']}]` changed `{found['class']}.{found['method']}`"],
        )
    else:
        return []
    return [Finding(cause, Basis.CELLS)]


def unset_name(failure: Failure) -> list[Finding]:
    """For a pasted traceback, which does not show the other cells."""
    error = failure.paste.error
    if not (error and error.frames and _CELL.search(error.frames[-1].path)):
        return []
    if failure.facts.get("inspected") or not (found := _UNDEFINED.match(error.message)):
        return []
    cause = Cause(
        title=f"No cell has set `{found[1]}` in this kernel",
        advice=f"Run the cell that sets `{found[1]}`, and see that it ends without an error. "
        "A kernel that restarts forgets every variable, though the old outputs stay.",
        confidence="low",
        key="rule/name-not-set",
        check=f"Search the notebook for `{found[1]}`. If no cell sets it, check its spelling.",
    )
    return [Finding(cause, Basis.GUESS)]
