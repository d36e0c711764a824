# Python runs this as it starts, in every process of an inspected job. Any Python may, so it keeps
# to syntax that all of them read, and it leaves the import path as it would have been.
import os
import sys

_folder = os.path.dirname(__file__)  # noqa: PTH120 (pathlib is slow to import.)
_hooks = None
try:
    if sys.version_info >= (3, 9):  # noqa: UP036
        _hooks = __import__("_rag_probe.hooks").hooks
except Exception:
    pass
sys.path[:] = [_entry for _entry in sys.path if _entry != _folder]

_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")  # The one that this file stands in front of.
except ImportError as _error:
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)
    if _hooks:
        _hooks.install(_folder)
