"""Starts ONNX Runtime on a graph. Optimising it is most of that, so the result can be kept."""

import os
import platform
from contextlib import suppress
from pathlib import Path
from typing import Any

from rag.core.cache import cache_slot

# onnxruntime reads this at import. No usage report may leave the machine.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

_LEVELS = onnxruntime.GraphOptimizationLevel
# The last two map a kept graph's weights. A release that lacks them reads the weights instead.
_SWITCHES = (
    "force_spinning_stop",
    "use_memory_mapped_ort_model",
    "use_ort_model_bytes_for_initializers",
)


def start_session(graph: Path, threads: int, *, keep_optimised: bool) -> Any:
    status = graph.stat()
    source = (graph, status.st_size, status.st_mtime_ns, onnxruntime.__version__)
    if keep_optimised and (slot := cache_slot("model.ort", f"{source} {platform.machine()}")):
        # The runtime raises bare exceptions. If the model is at fault, the last try says so.
        with suppress(Exception):
            if kept := slot.find():
                return _session(kept, threads, _LEVELS.ORT_DISABLE_ALL)
            with slot.filling() as draft:
                # The level above ties the file to this CPU, and a cluster's nodes share a home.
                return _session(graph, threads, _LEVELS.ORT_ENABLE_EXTENDED, save_to=draft)
    return _session(graph, threads, _LEVELS.ORT_ENABLE_ALL)


def _session(graph: Path, threads: int, level: Any, save_to: Path | None = None) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = level
    options.optimized_model_filepath = str(save_to or "")
    for switch in _SWITCHES:
        options.add_session_config_entry(f"session.{switch}", "1")
    options.log_severity_level = 4
    onnxruntime.disable_telemetry_events()
    return onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])
