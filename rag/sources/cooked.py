"""A post's HTML, from Discourse or any other site, as a document."""

import re
from collections.abc import Callable, Iterator

from bs4 import BeautifulSoup, NavigableString, PageElement, Tag

from rag.document import IMAGE, Block, Document, backticks_around
from rag.sources import fields
from rag.sources.links import match_topic, split_url

# Markdown cannot show more, and a prefix per level would make deep nesting quadratic.
_MAX_LEVELS = 6

_PARAGRAPHS = frozenset(
    {"p", "div", "details", "summary", "table", "section", "figure", "dl", "hr", "aside"}
)
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_UNSEEN = frozenset({"script", "style", "svg", "template", "noscript", "head", "button"})
_PICTURES = frozenset({"lightbox-wrapper", "lightbox"})
_FURNITURE = frozenset({"poll", "emoji", "avatar", "site-icon", "anchor", "footnote-backref"})
_NO_LANGUAGE = frozenset({"auto", "nohighlight", "none", "plaintext", "text", "default"})
_LANGUAGE = re.compile(r"\blang(?:uage)?-([\w+#.-]+)")
# Markdown reads an unfenced __init__ as a bold "init".
_SPECIAL_NAMES = frozenset(
    {"init", "call", "getitem", "setitem", "getattr", "setattr", "len", "iter", "main", "name"}
)
_SPACES = re.compile(r"[^\S\n]+")

_Step = PageElement | Callable[[], None]


def parse_html(html: str, url: str | None) -> Document:
    # Inside a body, a short post cannot be mistaken for a file name or for XML.
    soup = BeautifulSoup(f"<body>{html}", "lxml", multi_valued_attributes=None)
    walk = _Walk(url, in_quote=False)
    blocks = walk.blocks_of(soup)
    return Document(blocks, tuple(dict.fromkeys(walk.links)))


class _Walk:
    """One pass over the tree, with a stack of its own so that no nesting can overflow it."""

    def __init__(self, url: str | None, *, in_quote: bool) -> None:
        self.links: list[str] = []
        self._url = url
        self._in_quote = in_quote
        self._steps: list[_Step] = []
        self._blocks: list[Block] = []
        self._lines: list[str] = []
        self._inline: list[str] = []
        self._quote_depth = 0
        # The last number given in each open list; None in a list of bullets.
        self._lists: list[int | None] = []
        self._marker = ""

    def blocks_of(self, root: Tag) -> tuple[Block, ...]:
        self._descend(root)
        while self._steps:
            step = self._steps.pop()
            if isinstance(step, Tag):
                self._visit(step)
            elif type(step) is NavigableString:
                self._inline.append(step)
            elif not isinstance(step, PageElement):
                step()
        self._end_prose()
        return tuple(self._blocks)

    def _descend(self, tag: Tag, then: Callable[[], None] | None = None) -> None:
        if then:
            self._steps.append(then)
        self._steps += reversed(tag.contents)

    def _visit(self, tag: Tag) -> None:
        name, classes = tag.name, _attribute(tag, "class").split()
        if name in _UNSEEN or not _FURNITURE.isdisjoint(classes):
            return
        if name == "img" or not _PICTURES.isdisjoint(classes):
            self._inline.append(IMAGE)
        elif name == "a":
            self._link(tag, classes)
        elif name == "br":
            self._end_line()
        elif name in ("pre", "code"):
            self._code(tag)
        elif name == "aside" and "quote" in classes:
            self._quote(tag)
        elif name == "iframe" or "data-onebox-src" in tag.attrs or _is_onebox(classes):
            self._onebox(tag)
        elif name == "strong" and _is_special_name(tag):
            self._inline.append(f"__{tag.get_text()}__")
        else:
            self._structure(tag)

    def _structure(self, tag: Tag) -> None:
        name = tag.name
        if name in _PARAGRAPHS:
            self._end_paragraph()
            self._descend(tag, self._end_paragraph)
        elif name in _HEADINGS:
            self._end_paragraph()
            self._inline.append("#" * int(name[1]) + " ")
            self._descend(tag, self._end_paragraph)
        elif name == "blockquote":
            self._end_paragraph()
            self._quote_depth += 1
            self._descend(tag, self._leave_blockquote)
        elif name in ("ul", "ol"):
            self._end_paragraph()
            start = fields.positive(tag.get("start")) or 1
            self._lists.append(start - 1 if name == "ol" else None)
            self._descend(tag, self._leave_list)
        elif name == "li":
            self._start_item()
            self._descend(tag, self._end_line)
        elif name == "tr":
            self._end_line()
            cells = [cell for cell in tag.contents if isinstance(cell, Tag)]
            self._steps.append(self._end_line)
            for at, cell in enumerate(reversed(cells)):
                self._steps += [lambda: self._inline.append(" | "), cell] if at else [cell]
        else:
            self._descend(tag)

    def _start_item(self) -> None:
        self._end_line()
        if self._lists and (last := self._lists[-1]) is not None:
            self._lists[-1] = last + 1
            self._marker = f"{last + 1}. "
        else:
            self._marker = "- "

    def _leave_list(self) -> None:
        self._end_line()
        self._lists.pop()
        self._marker = ""
        self._end_paragraph()

    def _leave_blockquote(self) -> None:
        self._end_line()
        if self._lines and not self._lines[-1].strip("> "):
            self._lines.pop()
        self._quote_depth -= 1
        self._end_paragraph()

    def _end_line(self) -> None:
        if not self._inline:
            return
        text = _SPACES.sub(" ", fields.printable("".join(self._inline)))
        self._inline.clear()
        quoted = "> " * min(self._quote_depth, _MAX_LEVELS)
        for line in filter(None, map(str.strip, text.split("\n"))):
            # After code, an indented line would be read as more code.
            depth = min(len(self._lists), _MAX_LEVELS) - bool(self._marker) if self._lines else 0
            self._lines.append(f"{quoted}{'   ' * depth}{self._marker}{line}")
            self._marker = ""

    def _end_paragraph(self) -> None:
        self._end_line()
        if not self._lists and self._lines and self._lines[-1].strip("> "):
            self._lines.append(("> " * min(self._quote_depth, _MAX_LEVELS)).rstrip())

    def _end_prose(self) -> None:
        self._end_line()
        while self._lines and not self._lines[-1].strip("> "):
            self._lines.pop()
        if self._lines:
            self._blocks.append(Block("prose", "\n".join(self._lines)))
        self._lines = []

    def _target(self, href: str) -> str | None:
        url = None if href.startswith("#") else fields.web_url(href, self._url)
        if url:
            self.links.append(url)
        return url

    def _link(self, tag: Tag, classes: list[str]) -> None:
        names_person = any(name.startswith("mention") for name in classes)
        url = None if names_person else self._target(_attribute(tag, "href"))
        if _is_onebox(classes):
            self._inline.append(url or "")
        elif url is None or _has(tag, ("pre", "img", "aside", "a")):
            self._descend(tag)
        else:
            text = fields.one_line(tag.get_text())
            if text is None or text.startswith(("http://", "https://")):
                self._inline.append(url)
            else:
                label = re.sub(r"[\[\]\\]", r"\\\g<0>", text)
                if _has(tag, ("code",)) and len(tag.contents) == 1:
                    label = _inline_code(label)
                self._inline.append(f"[{label}]({url.replace('(', '%28').replace(')', '%29')})")

    def _code(self, tag: Tag) -> None:
        code = fields.printable("".join(_verbatim(tag))).replace("\xa0", " ")
        if not code.strip():
            return
        if tag.name == "code" and "\n" not in code.strip():
            self._inline.append(_inline_code(code.strip()))
            return
        self._end_prose()
        self._blocks.append(Block("code", code.rstrip().lstrip("\n"), _language(tag)))

    def _onebox(self, tag: Tag) -> None:
        href = _attribute(tag, "data-onebox-src") or _attribute(tag, "src") or _first_href(tag)
        self._paragraph(self._target(href))

    def _paragraph(self, text: str | None) -> None:
        self._end_paragraph()
        self._inline.append(text or "")
        self._end_paragraph()

    def _quote(self, tag: Tag) -> None:
        body = next((child for child in _children(tag) if child.name == "blockquote"), None)
        title = next((child for child in _children(tag) if child is not body), None)
        # Only a quote of another topic links to it, by its title.
        if title and (url := self._target(_first_href(title))):
            self._paragraph(url)
        else:
            url = self._target(self._quoted_address(tag))
        if body is None:
            return
        names_source = url or any(key in tag.attrs for key in ("data-post", "data-username"))
        # A quote of nobody is how some people paste their own errors.
        if self._in_quote or not names_source:
            self._steps.append(body)
            return
        self._end_prose()
        blocks = _Walk(self._url, in_quote=True).blocks_of(body)
        if blocks:
            self._blocks.append(Block("quote", Document(blocks).markdown()))

    def _quoted_address(self, tag: Tag) -> str:
        topic, post = (fields.positive(tag.get(key)) for key in ("data-topic", "data-post"))
        if topic is None:
            return ""
        parts = split_url(self._url or "")
        here = match_topic(parts) if parts else None
        return f"{here['folder'] if here else ''}/t/{topic}" + (f"/{post}" if post else "")


def _attribute(tag: Tag, name: str) -> str:
    value = tag.attrs.get(name)
    return value if isinstance(value, str) else ""


def _children(tag: Tag) -> Iterator[Tag]:
    return (child for child in tag.contents if isinstance(child, Tag))


def _has(tag: Tag, names: tuple[str, ...]) -> bool:
    return any(isinstance(node, Tag) and node.name in names for node in tag.descendants)


def _first_href(tag: Tag) -> str:
    hrefs = (_attribute(node, "href") for node in tag.descendants if isinstance(node, Tag))
    return next(filter(None, hrefs), "")


def _is_onebox(classes: list[str]) -> bool:
    return any("onebox" in name for name in classes)


def _is_special_name(tag: Tag) -> bool:
    if len(tag.contents) != 1 or tag.contents[0] not in tuple(_SPECIAL_NAMES):
        return False
    after = tag.next_sibling
    return isinstance(after, str) and after.startswith(("(", ".py", " ==", "’:", "”:", "':", '":'))


def _verbatim(tag: Tag) -> Iterator[str]:
    for node in tag.descendants:
        if type(node) is NavigableString:
            yield node
        elif isinstance(node, Tag) and node.name == "br":
            after = node.next_sibling
            yield "" if isinstance(after, str) and after.startswith("\n") else "\n"


def _inline_code(code: str) -> str:
    marks = backticks_around(code, at_least=1)
    return f"{marks} {code} {marks}" if "`" in code else f"`{code}`"


def _language(tag: Tag) -> str | None:
    classes = " ".join(_attribute(node, "class") for node in (tag, *_children(tag)))
    named = _LANGUAGE.search(classes)
    return named[1] if named and named[1] not in _NO_LANGUAGE else None
