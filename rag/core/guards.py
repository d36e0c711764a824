"""Steps that make an error go away by turning off a check or hiding the fault."""

import re
from typing import NamedTuple

from rag.core.patterns import lazy


class Safeguard(NamedTuple):
    # The ways to lower it, in code or in prose.
    lowering: re.Pattern[str]
    # A sentence for the user that names the step and what it risks.
    risk: str


def _guard(risk: str, *ways: str) -> Safeguard:
    return Safeguard(lazy("|".join(ways), re.IGNORECASE), risk)


def _set(names: str, values: str) -> str:
    """As in `name=True`, `"name": true`, `env["NAME"] = "1"` and "`name` set to `True`"."""
    joiner = r"(?: ?[=:] ?| (?:(?:argument|parameter|option|flag) )?(?:set )?to )"
    return rf"(?<![a-z])(?:{names})[`'\"\]]{{0,2}}{joiner}[`'\"]?(?:{values})(?!\.?\w)"


_ON, _OFF = "true|1", "false|0"

_GUARDS = (
    _guard(
        "Unpickling a file without limits runs any code that its author put in it.",
        _set("weights_only|safe_mode", _OFF),
        _set("allow_pickle|allow_dangerous_deserialization|FORCE_NO_WEIGHTS_ONLY_LOAD", _ON),
    ),
    _guard(
        "A checkpoint can call whatever is on torch's allow-list, with arguments of its choosing.",
        r"safe_globals\b",
    ),
    _guard(
        "Trusting remote code runs the repository's Python files with your rights.",
        _set("trust_remote_code|trust_repo", _ON),
        r"--trust[-_]remote[-_]code",
    ),
    _guard(
        "Without certificate checks, anyone on the network can swap what you download.",
        _set("verify|check_hostname|PYTHONHTTPSVERIFY", _OFF),
        r"_create_unverified_context|CERT_NONE|--trusted-host|--no-check-certificate|--insecure",
        r"CA_BUNDLE['\"\]]* ?= ?(?:''|\"\")|ssl_?verify false",
    ),
    _guard(
        "`strict=False` skips a check. In loading, layers whose names do not match stay random.",
        _set("strict", _OFF),
    ),
    _guard(
        "`ignore_mismatched_sizes` leaves every layer of another size with random weights.",
        _set("ignore_mismatched_sizes", _ON),
    ),
    _guard(
        "Killing a process loses its unsaved work, and it may be someone else's.",
        r"\b(?:pkill|killall|taskkill|xargs kill|fuser -\w*k)\b|\bkill (?:-\w|\d|PID|\$|<)",
        r"\bkill (?:\w+ ){0,3}process",
    ),
    _guard(
        "Deleted files are gone for good, and other jobs may be using a cache.",
        r"\brm -\w*[rf]|\brmtree\(",
        r"\b(?:delet|remov|wip)(?:e|ing) (?:\S+ ){0,3}(?:\S*[./])?cache\b",
    ),
    _guard(
        "A longer timeout only delays the failure if a process is stuck.",
        r"timeout['\"\]]* ?= ?['\"]?(?:(?:datetime\.)?timedelta|\d{3})",
        r"\b(?:increas|rais|extend)\w* (?:\S+ ){0,3}\S*timeout",
    ),
    _guard(
        "Silencing an error or a warning leaves its cause in place.",
        _set("suppress_errors", _ON),
        r"(?:filterwarnings|simplefilter)\(\W*ignore|\bexcept\b[^:\n]{0,80}:\s+(?:pass|continue)\b",
    ),
    _guard(
        "`retain_graph=True` can hide a tensor that is carried between steps, and memory grows.",
        _set("retain_graph", _ON),
    ),
    _guard(
        "Making the loss require a gradient ends the error, but the model learns nothing.",
        r"loss\w*\.requires_grad(?: ?= ?True|_\()|Variable\(\w*loss\w*, ?requires_grad",
    ),
    _guard(
        "Allowing unused parameters hides a layer that was left out by mistake and never trains.",
        _set("find_unused_parameters|allow_unused", _ON),
    ),
    _guard(
        "Replacing NaN or infinity hides where it arises, and training goes on with wrong values.",
        r"nan_to_num",
        _set("zero_infinity", _ON),
    ),
    _guard(
        "Skipping or padding bad data changes what the model learns from, without a message.",
        _set("LOAD_TRUNCATED_IMAGES", _ON),
        _set("errors|on_bad_lines", "ignore|skip"),
    ),
    _guard(
        "Turning a check off leaves the fault that it found, which can crash or spoil the run.",
        _set("validate_args|check_trace|error_if_nonfinite|HIGH_WATERMARK_RATIO", r"false|0|0\.0"),
        _set(r"KMP_DUPLICATE_LIB_OK|SKIP_\w*CHECK|ALLOW_LONG_MAX_MODEL_LEN", _ON),
        _set("ignore_verifications", _ON),
        _set("MAX_IMAGE_PIXELS|verification_mode", "none|no_checks"),
        r"--(?:disable|skip)-[a-z-]*(?:check|test)\b|--disable-safe-unpickle",
    ),
    _guard(
        "Lifting the system's protections lets other programs or packages do damage.",
        r"chmod (?:-R )?777|--privileged|--break-system-packages|unsafe-best-match|sudo pip",
    ),
    _guard(
        "A change to an installed package affects all that use it, and the next install undoes it.",
        r"\b(?:edit|modify|change|patch|comment out|delete|replace)\b[^\n]{0,100}-packages[/\\]",
    ),
)


def risks(text: str) -> list[str]:
    """A sentence for each guard that this advice, command or code lowers."""
    return [guard.risk for guard in _GUARDS if guard.lowering.search(text)]


def risks_of_edit(before: str, after: str) -> list[str]:
    """The same for a change to code. What the code already did is not counted."""
    return [
        guard.risk
        for guard in _GUARDS
        if len(guard.lowering.findall(after)) > len(guard.lowering.findall(before))
    ]


def with_risks(advice: str) -> str:
    """Someone else's advice, below a warning if it lowers a guard."""
    found = " ".join(risks(advice))
    return f"Take care: this may only hide the fault. {found}\n\n{advice}" if found else advice
