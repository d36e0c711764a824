"""Splits the line after `%rag` into the options of `rag ask` and the text."""

import re

SWITCHES = ("--all", "--explain", "--json", "--markdown", "--online", "--no-online", "--summarize")
WITH_VALUE = ("-k", "--config", "--file", "--index", "--llm", "--llm-url", "--python", "--status")

# Not shlex: the text that follows has quotes and backslashes of its own.
_OPTION = re.compile(
    rf"""\s*(?:({"|".join(SWITCHES)})|({"|".join(WITH_VALUE)})(?:=|\s+|(?<=-k)(?=\d))"""
    r"""(?:"([^"]*)"|'([^']*)'|(\S+)))(?=\s|$)"""
)


def split_options(line: str) -> tuple[list[str], str]:
    """Options come first. Anything else, even with a leading dash, starts the text."""
    options = []
    while found := _OPTION.match(line):
        options += [part for part in found.groups() if part is not None]
        line = line[found.end() :]
    if line.strip() in WITH_VALUE:  # `rag ask` says what it lacks.
        return [*options, line.strip()], ""
    return options, line.strip()
