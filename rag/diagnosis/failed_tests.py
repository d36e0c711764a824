"""Each distinct failure in pytest's output, since the causes explain only one of them."""

from collections.abc import Sequence

from rag.diagnosis.diagnose import diagnose
from rag.evidence.failure import Failure, gather_evidence
from rag.evidence.source_files import Access
from rag.rules.notes import Note
from rag.tracebacks import Error, parse

_MOST_NAMES = 3
_MOST_DIAGNOSED = 10
_MESSAGE_CHARS = 160


def observed_tests(failure: Failure, access: Access | None, team: Sequence[Note]) -> list[str]:
    alike: dict[tuple[str | None, str], tuple[Error, str, list[str]]] = {}
    for name, report in failure.paste.failed_tests:
        if error := parse(report).error:
            alike.setdefault(_key(error), (error, report, []))[2].append(name)
    lines: list[str] = []
    for key, (error, report, names) in alike.items():
        more = f" and {len(names) - _MOST_NAMES} more" if names[_MOST_NAMES:] else ""
        said = ": ".join(filter(None, (error.type, error.message.partition("\n")[0])))
        line = f"{', '.join(names[:_MOST_NAMES])}{more} failed"
        if failure.paste.error and key == _key(failure.paste.error):
            lines.insert(0, f"{line} with the error above")
            continue
        line += f" with {said[:_MESSAGE_CHARS]}"
        if len(lines) < _MOST_DIAGNOSED and (
            found := diagnose(gather_evidence(report, access), team)
        ):
            line = f"{line.rstrip('.')}. Likely cause: {found[0].cause.title}"
        lines.append(line)
    return lines


def _key(error: Error) -> tuple[str | None, str]:
    """Failed assertions read alike once their numbers are masked, so their lines count too."""
    line = error.failing_line if error.type == "AssertionError" else ""
    return error.type, f"{error.signature}\n{line}"
