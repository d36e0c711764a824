# Python runs this as it starts, in every process of an inspected job. Any Python may, so it keeps
# to syntax that all of them read, and it leaves the import path as it would have been.
# ruff: noqa: PTH100, PTH109, PTH120 (pathlib is slow to import.)
import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
# Spelled so, the folder stands where PYTHONPATH was empty. A script's `$PYTHONPATH:src` would
# then have made an empty entry, which means the working folder.
_for_empty = _folder + os.sep + os.curdir
_given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
_path = [_entry for _entry in sys.path if _entry != _folder]
if _for_empty in _given and _folder in sys.path and set(_given) - set((_folder, _for_empty)):  # noqa: C405
    try:
        _at, _here = sys.path.index(_folder), os.getcwd()
        if _here not in _path[:_at]:
            _path[_at:] = [_here] + [_entry for _entry in _path[_at:] if _entry != _here]
    except OSError:
        pass
sys.path[:] = _path
sys.path_importer_cache.pop(_folder, None)

_hooks = None
try:
    if sys.version_info >= (3, 9) and os.environ.get("RAG_PROBE_FOLDER"):
        # A bare package, so that only the hooks load now.
        sys.modules["_rag_probe"] = type(sys)("_rag_probe")
        sys.modules["_rag_probe"].__path__ = [os.path.dirname(_folder)]
        _hooks = __import__("_rag_probe.hooks").hooks
except Exception:
    pass

_this = sys.modules.pop("sitecustomize")  # Python 2 empties a module that nothing refers to.
try:
    # The one that this file stands in front of. If there is none, Python expects the ImportError.
    __import__("sitecustomize")
finally:
    if _hooks:
        _hooks.install(os.environ["RAG_PROBE_FOLDER"])
