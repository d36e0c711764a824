"""The YAML fields at the top of a Markdown file."""

import re
from typing import TYPE_CHECKING

from rag.errors import RagError, first_line

if TYPE_CHECKING:
    import yaml

_FRONT_MATTER = re.compile(
    r"\s*^---[ \t]*\r?\n(.*?)^(?:---|\.\.\.)[ \t]*\r?$\n?", re.DOTALL | re.MULTILINE
)
_FIELD = re.compile(r"^[\w-]+:", re.MULTILINE)
# YAML takes the `#15` of `Error #15` for a comment. People start one with a space and a word.
_TAKEN_FOR_A_COMMENT = re.compile(r"[ \t]+#(?:\S| \d)(?:(?![ \t]#\s(?!\d)).)*")
# A value whose quotes a wiki or a word processor has curled.
_CURLED = re.compile(r"^( *(?:- +|[\w-]+: +))[“„‘](.*)[”“’] *$", re.MULTILINE)
_TEXT_FIELDS = ("title", "errors")
_TEXT, _NULL = "tag:yaml.org,2002:str", "tag:yaml.org,2002:null"


def split_front_matter(text: str) -> tuple[dict[str, object], str]:
    """The YAML fields between two `---` lines at the top, if any, and the text after them."""
    match = _FRONT_MATTER.match(text)
    # Two horizontal rules around a paragraph are not front matter.
    if not match or (match[1].strip() and not _FIELD.search(match[1])):
        return {}, text
    try:
        matter = _load(_as_yaml(match[1])) or {}
    except Exception as error:  # A value that does not fit its tag raises almost anything.
        raise RagError(
            f"The front matter is not valid YAML ({first_line(error)}). "
            "Put quotes around values that hold a colon or start with a symbol."
        ) from None
    if not isinstance(matter, dict):
        return {}, text
    return {str(key): value for key, value in matter.items()}, text[match.end() :].lstrip("\r\n")


def _as_yaml(typed: str) -> str:
    """YAML refuses tabs, and takes curled quotes for text."""
    spaced = typed.expandtabs(2).replace("\xa0", " ")
    return _CURLED.sub(lambda line: "{}'{}'".format(line[1], line[2].replace("'", "''")), spaced)


def _load(source: str) -> object:
    # Every question imports this module, but few read a note.
    import yaml

    root = yaml.compose(source, yaml.SafeLoader)
    if not isinstance(root, yaml.MappingNode):
        return None
    for key, value in root.value:
        if key.value in _TEXT_FIELDS:
            for item in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                # An unquoted `OMP: Error #15` is a mapping.
                is_pair = isinstance(item, yaml.MappingNode) and item.value
                last = item.value[-1][1] if is_pair else item
                if isinstance(last, yaml.ScalarNode) and last.style is None:
                    _keep_as_written(last, source)
    return yaml.constructor.SafeConstructor().construct_document(root)


def _keep_as_written(node: "yaml.ScalarNode", source: str) -> None:
    """An unquoted `1.10`, `No` or `Error #15` stays that text."""
    if rest := _TAKEN_FOR_A_COMMENT.match(source, node.end_mark.index):
        node.value += rest[0]
    if rest or node.tag != _NULL:
        node.tag = _TEXT
