"""Waits for a failure. It loads at start-up, so it imports nothing that Python has not already.

No hook wraps the user's code, which would add a frame to every traceback.
"""

from __future__ import annotations

import _thread
import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# These catch an exception before any hook sees it, and pass on only its formatted traceback.
_CARRIERS = (
    "torch._utils",  # DataLoader workers and DataParallel replicas
    "torch.multiprocessing.spawn",
    "multiprocessing.process",
    "multiprocessing.pool",
    "concurrent.futures.process",
    "unittest.result",
)


def install(folder: str) -> None:
    watch = _Watch(folder)
    was_default = sys.excepthook is sys.__excepthook__
    _observe(sys, "excepthook", lambda kind, error, entry: watch.record(error, fatal=True))
    if was_default:  # Some libraries compare the two, and warn or hold back if they differ.
        sys.__excepthook__ = sys.excepthook
    _observe(sys, "exit", watch.exiting)
    # A program may replace the hook without calling the old one.
    atexit.register(lambda: watch.record(getattr(sys, "last_value", None), fatal=True))

    def in_thread(failure: Any) -> None:
        watch.record(failure.exc_value)

    if "threading" in sys.modules:
        _observe(sys.modules["threading"], "excepthook", in_thread)
    else:  # It takes its hook from here when it is imported.
        _observe(_thread, "_excepthook", in_thread)

    def adapt_traceback(module: Any) -> None:
        _observe(module.TracebackException, "__init__", watch.formatting)

    def adapt_pytest(module: Any) -> None:
        _observe(module.ExceptionInfo, "getrepr", lambda info, *_, **__: watch.record(info.value))

    _AfterImport({"traceback": adapt_traceback, "_pytest._code.code": adapt_pytest})


class _Watch:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._pid = os.getpid()
        # As yet without the program's folder, where a file may shadow the standard library.
        self._path = list(sys.path)
        self._recorder: Any = None

    def record(self, error: BaseException | None, fatal: bool = False) -> None:
        if isinstance(error, Exception):
            _quietly(lambda: self._load().record(error, fatal, forked=os.getpid() != self._pid))

    def exiting(self, status: object = None) -> None:
        """For `except Exception: ...; sys.exit(1)`."""
        if status:
            self.record(sys.exc_info()[1], fatal=True)

    def formatting(self, report: Any, kind: Any, error: BaseException, *_: Any, **__: Any) -> None:
        """An error that the program logs and survives is none of our business."""
        caller = sys._getframe()
        while caller.f_back and caller.f_globals.get("__name__") in (__name__, "traceback"):
            caller = caller.f_back
        if caller.f_globals.get("__name__") in _CARRIERS:
            self.record(error)

    def _load(self) -> Any:
        if self._recorder is None:
            path, sys.path = sys.path, self._path
            try:
                from .recording import Recorder
            finally:
                sys.path = path
            self._recorder = Recorder(self._folder)
        return self._recorder


def _observe(owner: Any, name: str, observer: Callable[..., None]) -> None:
    """Makes a function tell the observer of each call, and then do what it did before."""
    original = getattr(owner, name)

    def observed(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        _quietly(lambda: observer(*args, **kwargs))
        return original(*args, **kwargs)

    for label in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(observed, label, getattr(original, label, ""))
    setattr(owner, name, observed)


def _quietly(action: Callable[[], object]) -> None:
    try:  # noqa: SIM105 (contextlib is slow to import.)
        action()
    except Exception:
        pass


class _AfterImport:
    """An import finder that adapts each of these modules once it has loaded."""

    def __init__(self, adapters: dict[str, Callable[[Any], None]]) -> None:
        self._waiting = adapters
        for name in adapters.keys() & sys.modules.keys():
            _quietly(lambda: adapters.pop(name)(sys.modules[name]))  # noqa: B023
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        adapt = self._waiting.pop(name, None)
        if adapt is None:
            return None
        others = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, (other.find_spec(name, path) for other in others)), None)
        # Only a file's loader is this module's alone.
        if spec and getattr(spec.loader, "name", None) == name:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: Any) -> None:
                del spec.loader.exec_module
                execute(module)
                _quietly(lambda: adapt(module))

            spec.loader.exec_module = execute_and_adapt
        return spec
