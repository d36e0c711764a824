"""NVIDIA GPUs: those that a paste shows, and those of this machine."""

import re
from collections.abc import Iterator

from rag.core.patterns import lazy
from rag.results import Gpu

_NAME = r"((?:NVIDIA|Tesla|GeForce|Quadro|GRID|TITAN) [\w .-]{1,40}?)"
# Each has the GPU's name and, if it states one, the compute capability.
_REPORTS = (
    rf"{_NAME} with CUDA capability sm_(\d{{2,3}}) is not",
    rf"Found GPU\d+ {_NAME} which is of (?:cuda|compute) capability (?:\(CC\) )?(\d+\.\d)",
    # collect_env, `nvidia-smi -L`, `transformers env` and Ultralytics
    rf"(?m)\b(?:GPU(?: [\d,]+| type)?: |CUDA:\d+ \(){_NAME}(?: *\r?$| \(|,)()",
    # nvidia-smi's table
    rf"\| +\d+ +{_NAME} +(?:On|Off|WDDM|TCC) +\|()",
)
_TOLD = (
    r"(?i)\b(?:my|our|(?:i|we) (?:have|use|got)|(?:['’]m|am|are) (?:using|on|running on)"
    r"|gpu(?::| is))"
    r" (?:(?:an?|new|two|\d ?x?|nvidia|geforce|tesla) ){0,4}"
    r"((?:[RG]TX ?A?\d{3,4}(?: ?Ti)?(?: Ada)?|[ABHV][12]00|A[14]0G?|L40?S?|T4|K80|P100))\b"
)
_SPEAKS_OF_GPUS = lazy(
    r"NVIDIA|Tesla|GeForce|Quadro|GRID|TITAN|[RGrg][Tt][Xx]|[ABHKLPTVahv]\d|river [Vv]ersion|KMD"
)
# From release 610, `nvidia-smi` calls it the kernel mode driver.
_DRIVER = r"(?i)(?:driver|KMD) version *: *(\d{3}\.\d{1,3}(?:\.\d{1,3})?)\b"
_DRIVER_FAULT = r"(?m)^(?:Failed to initialize NVML|NVIDIA-SMI has failed).*"
_SECONDS = 10


def stated_gpus(text: str) -> list[Gpu]:
    """One entry for each model, however many cards of it there are."""
    text = "\n".join(line for line in text.splitlines() if _SPEAKS_OF_GPUS.search(line))
    if not text:
        return []
    stated: dict[str, str] = {}
    for name, capability in _mentions(text):
        stated[name] = stated.get(name) or capability
    if not stated:
        return []
    from rag.environment.compatibility import capability_of

    drivers = set(re.findall(_DRIVER, text))
    driver = drivers.pop() if len(drivers) == 1 else None
    return [Gpu(name, stated[name] or capability_of(name), driver) for name in stated]


def local_gpus() -> list[Gpu]:
    """Empty without a working driver."""
    return ask_driver()[0]


def ask_driver() -> tuple[list[Gpu], str | None]:
    """This machine's GPUs, or what `nvidia-smi` says of a driver that does not work."""
    import subprocess

    from rag.environment.compatibility import capability_of

    # Drivers before 510 refuse the whole query if it asks for the capability.
    for fields in ("name,driver_version,compute_cap", "name,driver_version"):
        command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
        try:
            done = subprocess.run(
                command, capture_output=True, text=True, errors="replace", timeout=_SECONDS
            )
        except OSError:
            return [], None
        except subprocess.TimeoutExpired:
            return [], f"nvidia-smi gave no answer in {_SECONDS} seconds"
        if fault := re.search(_DRIVER_FAULT, f"{done.stdout}\n{done.stderr}"):
            return [], fault[0]
        if rows := re.findall(r"(?m)^([^,\n]+), (\d+\.[\d.]+)(?:, (\d+\.\d))?", done.stdout):
            return [
                Gpu(name, capability or capability_of(name), driver)
                for name, driver, capability in dict.fromkeys(rows)
            ], None
    return [], None


def _mentions(text: str) -> Iterator[tuple[str, str]]:
    reported = dict.fromkeys(
        found for pattern in _REPORTS for found in re.findall(pattern, text, re.ASCII)
    )
    for name, capability in reported:
        # The table cuts long names short, and another line may have the whole.
        cut = name.endswith("...")
        if cut and any(n != name and n.startswith(name[:-3]) for n, _ in reported):
            continue
        yield name, f"{capability[:-1]}.{capability[-1]}" if capability.isdigit() else capability
    if not reported:
        yield from ((name.upper(), "") for name in re.findall(_TOLD, text))
