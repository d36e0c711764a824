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
    if not is_ours(folder):  # The job has ended, or runs on another machine.
        return
    finder = _Finder()
    watch = _Watch(folder, finder)
    was_default = sys.excepthook is sys.__excepthook__
    _observe(sys, "excepthook", lambda kind, error, entry: watch.record(error, fatal=True))
    if was_default:  # Some libraries compare the two, and warn or hold back if they differ.
        sys.__excepthook__ = sys.excepthook
    _observe(sys, "exit", watch.exiting)
    # A program may replace the hook without calling the old one.
    atexit.register(lambda: watch.record(getattr(sys, "last_value", None), fatal=True))

    def in_thread(failure: Any) -> None:
        watch.record(failure.exc_value)

    # `threading` takes its hooks from here when it is imported.
    default = getattr(_thread, "_excepthook")  # noqa: B009
    _observe(_thread, "_excepthook", in_thread)
    if threading := sys.modules.get("threading"):
        if threading.excepthook is not default:
            _observe(threading, "excepthook", in_thread)
        for name in ("excepthook", "__excepthook__"):
            if getattr(threading, name, None) is default:
                setattr(threading, name, getattr(_thread, "_excepthook"))  # noqa: B009

    _quietly(lambda: finder.load("sampler").start(folder))

    def adapt_traceback(module: Any) -> None:
        _observe(module.TracebackException, "__init__", watch.formatting)

    def adapt_pytest(module: Any) -> None:
        _observe(module.ExceptionInfo, "getrepr", lambda info, *_, **__: watch.record(info.value))

    def adapt_torch(module: Any) -> None:
        report = finder.load("recording").report
        finder.load("watch").install(lambda record: _quietly(lambda: report(folder, record)))

    if place := os.environ.get("RAG_PROBE_PASSING"):
        finder.load("passing").install(
            place, lambda: finder.load("recording").report(folder, {"key": "passed"})
        )
    adapters = {"traceback": adapt_traceback, "_pytest._code.code": adapt_pytest}
    finder.adapt(adapters | ({"torch": adapt_torch} if os.environ.get("RAG_PROBE_WATCH") else {}))


def is_ours(folder: str) -> bool:
    """Once the folder is removed, another user can make one of its name."""
    try:
        owner = os.lstat(folder).st_uid
    except OSError:
        return False
    return sys.platform == "win32" or owner == os.getuid()


class _Watch:
    def __init__(self, folder: str, finder: _Finder) -> None:
        self._folder = folder
        self._finder = finder
        self._pid = os.getpid()
        self._recorder: Any = None

    def record(self, error: BaseException | None, fatal: bool = False) -> None:
        if isinstance(error, Exception) and is_ours(self._folder):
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
            self._recorder = self._finder.load("recording").Recorder(self._folder)
        return self._recorder


def _observe(owner: Any, name: str, observer: Callable[..., None]) -> None:
    """Makes a function tell the observer of each call, and then do what it did before."""
    original = getattr(owner, name)

    def observed(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        _quietly(lambda: observer(*args, **kwargs))
        try:
            return original(*args, **kwargs)
        except BaseException as error:
            _drop_frame(error)
            raise

    for label in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(observed, label, getattr(original, label, ""))
    vars(observed)["__wrapped__"] = original
    binds = hasattr(type(original), "__get__")
    setattr(owner, name, observed if binds else _Builtin(observed))


class _Builtin:
    """Stands for a built-in function, which unlike a Python one never binds as a method."""

    def __init__(self, observed: Callable[..., Any]) -> None:
        self._observed = observed
        self.__wrapped__ = vars(observed)["__wrapped__"]
        self.__module__, self.__doc__ = observed.__module__, observed.__doc__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        try:
            return self._observed(*args, **kwargs)
        except BaseException as error:
            _drop_frame(error)
            raise

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> str:
        """Pickled and copied by name."""
        return self._observed.__qualname__


def _drop_frame(error: BaseException) -> None:
    """Takes the frame that caught the error out of its traceback."""
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next


def _quietly(action: Callable[[], object]) -> None:
    try:  # noqa: SIM105 (contextlib is slow to import.)
        action()
    except Exception:
        pass


class _Finder:
    """Adapts some modules once they have loaded, and finds those that the probe imports."""

    def __init__(self) -> None:
        # Those that are loading the probe. Changing `sys.path` would fail the others' imports.
        self._our_threads: set[int] = set()
        self._asking: set[tuple[int, str]] = set()
        prefixes = (sys.base_prefix, sys.base_exec_prefix)
        # Without the job's folders, where a file may shadow the standard library.
        self._library = [entry for entry in sys.path if entry.startswith(prefixes)]

    def load(self, name: str) -> Any:
        """One of the probe's own modules."""
        self._our_threads.add(_thread.get_ident())
        try:
            return __import__(f"{__package__}.{name}", fromlist=["_"])
        finally:
            self._our_threads.discard(_thread.get_ident())

    def adapt(self, adapters: dict[str, Callable[[Any], None]]) -> None:
        self._waiting = adapters
        for name in adapters.keys() & sys.modules.keys():
            _quietly(lambda: adapters.pop(name)(sys.modules[name]))  # noqa: B023
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        # It stays until the module runs: a library may first ask only whether it is installed.
        adapt = self._waiting.get(name)
        if path is None and _thread.get_ident() in self._our_threads:
            path = self._library
        elif adapt is None:
            return None
        asking = (_thread.get_ident(), name)
        if asking in self._asking:  # Another finder may ask all the others too.
            return None
        self._asking.add(asking)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec: Any = next(filter(None, (each.find_spec(name, path) for each in finders)), None)
        finally:
            self._asking.discard(asking)
        # Only a file's loader is this module's alone.
        if adapt and spec and getattr(spec.loader, "name", None) == name:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: Any) -> None:
                del spec.loader.exec_module
                self._waiting.pop(name, None)
                execute(module)
                _quietly(lambda: adapt(module))

            spec.loader.exec_module = execute_and_adapt
        return spec
