"""Starts the `rag` command, and keeps Python's variables, which are set for the job, from it.

A wheel holds this file as `_traceback_rag.py`, beside the package, since a project's own `rag`
on PYTHONPATH would hide anything inside it.
"""

# ruff: noqa: PTH100, PTH113, PTH118, PTH120, PTH208 (Any import could find a file of the job's.)
import os
import sys


def main() -> None:
    _put_our_modules_first()
    if sys.warnoptions:
        import warnings

        warnings.simplefilter("ignore")
    from rag import cli

    try:
        cli.main()
    except SystemExit as stop:
        if sys.flags.inspect:  # Python would print a traceback and open its prompt.
            import atexit

            atexit._run_exitfuncs()
            os._exit(stop.code if isinstance(stop.code, int) else 0)
        raise


def _put_our_modules_first() -> None:
    """Only `sys.path` changes. The variable stays as it is, for the job."""
    variable = "" if sys.flags.ignore_environment else os.environ.get("PYTHONPATH", "")
    given = {os.path.abspath(entry) for entry in variable.split(os.pathsep) if variable}
    library = os.path.dirname(os.__file__)
    # After `pip install --target`, our own folder is one of them.
    ours = {os.path.dirname(__file__), library, os.path.join(library, "lib-dynload")}
    foreign = [entry for entry in sys.path if entry in given - ours]
    # A cluster's modules may supply our dependencies this way, so such folders stay, at the end.
    last = [entry for entry in foreign if _holds_packages(entry)]
    sys.path[:] = [entry for entry in sys.path if entry not in foreign] + last
    # The job's `sitecustomize` has run by now, and may have imported some.
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        top = name.partition(".")[0]
        if any(file.startswith(os.path.join(entry, top)) for entry in foreign):
            del sys.modules[name]


def _holds_packages(folder: str) -> bool:
    """Installed ones, or the checkout of an editable install of ours."""
    try:
        installed = any(name.endswith(".dist-info") for name in os.listdir(folder))
    except OSError:
        return False
    return installed or os.path.isfile(os.path.join(folder, "rag", "launcher.py"))
