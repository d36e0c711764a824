"""A post's HTML as a document."""

import re
from collections.abc import Callable, Iterator, Sequence

from rag.core.document import IMAGE, Block, Document
from rag.sources import fields
from rag.sources.markup.prose import ProseWriter, inline_code, link
from rag.sources.markup.tree import Tag, parse_tree

_PARAGRAPHS = frozenset(
    {"p", "div", "details", "summary", "table", "section", "figure", "dl", "hr", "aside"}
)
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_INVISIBLE = frozenset({"script", "style", "svg", "template", "noscript", "head", "button"})
_NO_LANGUAGE = frozenset({"auto", "nohighlight", "none", "plaintext", "text", "default"})
_LANGUAGE = re.compile(r"\blang(?:uage)?-([\w+#.-]+)")
# Markdown reads an unfenced __init__ as a bold "init".
_DUNDER_NAMES = frozenset(
    {"init", "call", "getitem", "setitem", "getattr", "setattr", "len", "iter", "main", "name"}
)
_SLUG = re.compile(r"/(?:t|questions/[0-9]+)/([a-z0-9]+(?:-[a-z0-9]+)+)(?:[/?#]|$)")
_NOT_IN_SLUG = re.compile(r"[^a-z0-9]")

# Reads an element of one site's own markup. Returns False to leave it to the walk.
HtmlRule = Callable[["Walk", Tag], bool]
_Step = Tag | str | Callable[[], None]


def parse_html(html: str, url: str | None, rules: Sequence[HtmlRule]) -> Document:
    walk = Walk(url, rules, in_quote=False)
    blocks = walk.blocks_of(parse_tree(html))
    return Document(blocks, tuple(dict.fromkeys(walk.links)))


class Walk:
    """One pass over the tree, with a stack of its own so that no nesting can overflow it."""

    def __init__(self, url: str | None, rules: Sequence[HtmlRule], *, in_quote: bool) -> None:
        self.links: list[str] = []
        self.url = url
        self._rules = rules
        self._in_quote = in_quote
        self._in_link = False
        self._steps: list[_Step] = []
        self._blocks: list[Block] = []
        self.prose = ProseWriter()

    def blocks_of(self, root: Tag) -> tuple[Block, ...]:
        self.descend(root)
        while self._steps:
            step = self._steps.pop()
            if isinstance(step, Tag):
                self._visit(step)
            elif isinstance(step, str):
                self.prose.write(step)
            else:
                step()
        self._end_prose()
        return tuple(self._blocks)

    def descend(self, tag: Tag, then: Callable[[], None] | None = None) -> None:
        if then:
            self._steps.append(then)
        self._steps += reversed(tag.contents)

    def _visit(self, tag: Tag) -> None:
        name = tag.name
        if name in _INVISIBLE or any(rule(self, tag) for rule in self._rules):
            return
        if name == "img":
            self.prose.write(IMAGE)
        elif name == "a":
            self._link(tag)
        elif name == "br":
            self.prose.end_line()
        elif name in ("pre", "code"):
            self._code(tag)
        elif name == "iframe" and (source := tag.attribute("src")):
            self.paragraph(self.add_link(source))
        elif name == "strong" and _is_dunder(tag):
            self.prose.write(f"__{tag.text()}__")
        else:
            self._structure(tag)

    def _structure(self, tag: Tag) -> None:
        name, prose = tag.name, self.prose
        if name in _PARAGRAPHS:
            prose.end_paragraph()
            self.descend(tag, prose.end_paragraph)
        elif name in _HEADINGS:
            prose.end_paragraph()
            prose.write("#" * int(name[1]) + " ")
            self.descend(tag, prose.end_paragraph)
        elif name == "blockquote":
            prose.start_quote()
            self.descend(tag, prose.end_quote)
        elif name in ("ul", "ol"):
            prose.start_list(
                (fields.positive(tag.attribute("start")) or 1) if name == "ol" else None
            )
            self.descend(tag, prose.end_list)
        elif name == "li":
            prose.start_item()
            self.descend(tag, prose.end_line)
        elif name == "tr" and len(cells := tag.children()) > 1:
            prose.start_row()
            self._steps.append(prose.end_row)
            for at, cell in enumerate(reversed(cells)):
                self._steps += [lambda: prose.write(" | "), cell] if at else [cell]
        elif name in ("dt", "dd", "tr"):
            self.descend(tag, prose.end_line)
        else:
            self.descend(tag)

    def _end_prose(self) -> None:
        if text := self.prose.take():
            self._blocks.append(Block("prose", text))

    def add_link(self, href: str) -> str | None:
        """Records an outgoing link. Returns its absolute address, if it is a web address."""
        url = None if href.startswith("#") else fields.web_url(href, self.url)
        if url:
            self.links.append(url)
        return url

    def _link(self, tag: Tag) -> None:
        url = self.add_link(tag.attribute("href"))
        if url is None or self._in_link:
            self.descend(tag)
        elif _has(tag, ("pre", "img", "aside", "a")):
            self._in_link = True
            self.descend(tag, self._leave_link)
        else:
            text = fields.one_line(tag.text())
            if text is None or _repeats_target(text, url):
                self.prose.write(url)
            else:
                is_code = len(tag.contents) == 1 and _has(tag, ("code",))
                self.prose.write(link(inline_code(text) if is_code else text, url))

    def _leave_link(self) -> None:
        self._in_link = False

    def _code(self, tag: Tag) -> None:
        code = fields.printable("".join(_verbatim(tag))).replace("\xa0", " ")
        if not code.strip():
            return
        if tag.name == "code" and "\n" not in code.strip():
            self.prose.write(inline_code(code.strip()))
            return
        self._end_prose()
        self._blocks.append(Block("code", code.rstrip().lstrip("\n"), _language(tag)))

    def paragraph(self, text: str | None) -> None:
        self.prose.end_paragraph()
        self.prose.write(text or "")
        self.prose.end_paragraph()

    def quote(self, body: Tag) -> None:
        """Another post's words, which become a block of their own. Nested quotes do not."""
        if self._in_quote:
            self.read(body)
            return
        self._end_prose()
        blocks = Walk(self.url, self._rules, in_quote=True).blocks_of(body)
        if blocks:
            self._blocks.append(Block("quote", Document(blocks).markdown()))

    def read(self, tag: Tag) -> None:
        self._steps.append(tag)


def _has(tag: Tag, names: tuple[str, ...]) -> bool:
    return any(isinstance(node, Tag) and node.name in names for node in tag.descendants())


def _repeats_target(text: str, url: str) -> bool:
    """Forums put the target's title in place of a pasted address, and do not always mark it."""
    if text.startswith(("http://", "https://")):
        return True
    slug = _SLUG.search(url)
    return bool(slug and _NOT_IN_SLUG.sub("", text.lower()).startswith(slug[1].replace("-", "")))


def _is_dunder(tag: Tag) -> bool:
    if (
        len(tag.contents) != 1
        or not isinstance(word := tag.contents[0], str)
        or word not in _DUNDER_NAMES
    ):
        return False
    return tag.tail.startswith(("(", ".py", " ==", "’:", "”:", "':", '":'))


def _verbatim(tag: Tag) -> Iterator[str]:
    for node in tag.descendants():
        if isinstance(node, str):
            yield node
        elif node.name == "br":
            yield "" if node.tail.startswith("\n") else "\n"


def _language(tag: Tag) -> str | None:
    classes = " ".join(node.attribute("class") for node in (tag, *tag.children()))
    named = _LANGUAGE.search(classes)
    return named[1] if named and named[1] not in _NO_LANGUAGE else None
