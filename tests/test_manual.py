"""The manual's links lead somewhere, and it shows every command and flag."""

import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click
import pytest
from markdown_it import MarkdownIt

from rag.cli.app import app

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("[!.]*/README.md"))]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    return [
        re.sub(r"[^\w\- ]", "", text.content.lower()).replace(" ", "-")
        for opening, text in zip(tokens(page), tokens(page)[1:], strict=False)
        if opening.type == "heading_open"
    ]


def links(page):
    for block in tokens(page):
        for token in [block, *(block.children or [])]:
            if token.type in ("html_block", "html_inline"):
                yield from re.findall(r'(?:src|href)="([^"]+)"', token.content)
            elif target := token.attrGet("href") or token.attrGet("src"):
                yield target


def resolves(link, page):
    url = urlsplit(link)
    if url.scheme:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    return target.exists() and (not url.fragment or url.fragment in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_and_anchors_resolve(page):
    assert [link for link in links(page) if not resolves(link, page)] == []


def test_pages_that_the_code_names_exist():
    files = [*ROOT.glob("rag/**/*.py"), *ROOT.glob("eval/**/*.py"), *ROOT.glob("configs/*.toml")]
    text = "\n".join(file.read_text(encoding="utf-8") for file in files)
    named = set(re.findall(r"(?<![\w/])docs/[\w-]+\.md", text))
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / urlsplit(link).path for link in links(ROOT / "README.md")}
    assert [page.name for page in MANUAL[1:] if page not in linked] == []


@pytest.mark.parametrize("name", app.list_commands(click.Context(app)))
def test_every_command_and_flag_is_in_the_manual(name):
    manual = "\n".join(page.read_text(encoding="utf-8") for page in MANUAL)
    shown = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", manual))
    flags = {
        flag
        for option in app.get_command(click.Context(app), name).params
        if isinstance(option, click.Option) and not option.hidden
        for flag in [*option.opts, *option.secondary_opts]
    }
    assert f"rag {name}" in manual
    assert flags - shown == set()
