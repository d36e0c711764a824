"""Listens to torch's functions without changing what they do, warn or compile to."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

Listener = Callable[..., Any]


def listening(
    torch: Any, original: Listener, before: Listener | None, after: Listener | None = None
) -> Listener:
    """`before` gets the arguments. `after` gets the result and the arguments. Neither may raise."""
    is_compiling = torch.compiler.is_compiling
    set_compiler = torch._C._dynamo.eval_frame.set_eval_frame

    def listened(*args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return original(*args, **kwargs)
        if before:
            # Between two compiled graphs, the compiler would take up the listener too.
            compiler = set_compiler(None)
            try:
                before(*args, **kwargs)
            finally:
                set_compiler(compiler)
        try:
            result = original(*args, **kwargs)
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        if after:
            compiler = set_compiler(None)
            try:
                after(result, *args, **kwargs)
            finally:
                set_compiler(compiler)
        return result

    # `warnings` passes over frames of such a name, so torch's warnings still name the user's line.
    listened.__code__ = listened.__code__.replace(co_filename=f"{__file__} (importlib._bootstrap)")
    _never_compile(torch._C._dynamo.eval_frame, listened.__code__)
    return functools.update_wrapper(listened, original)


def _never_compile(frames: Any, code: object) -> None:
    if hasattr(frames, "skip_code"):  # Before torch 2.7
        frames.skip_code(code)
    else:
        strategy = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.DEFAULT)
        frames.set_code_exec_strategy(code, strategy)
