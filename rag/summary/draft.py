"""A summary as it grows: its parts, the sources that they cite, and the warnings that they need."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from rag.core.guards import risks
from rag.results import Citation, SummaryPart
from rag.summary.checking import has_other_numbers
from rag.summary.sources import CitedSource
from rag.tracebacks import Paste


@dataclass(slots=True)
class Draft:
    paste: Paste
    on_part: Callable[[SummaryPart], None]
    parts: list[SummaryPart] = field(default_factory=list)
    citations: list[Citation] = field(default_factory=list)

    @property
    def is_by_model(self) -> bool:
        return any(part.kind == "llm" for part in self.parts)

    def add(
        self,
        kind: Literal["llm", "quote", "code", "heading"],
        text: str,
        source: CitedSource | None,
    ) -> None:
        """Nothing is said twice. With no source, the part is a guess and cites nothing."""
        if any(part.text == text for part in self.parts):
            return
        post = source.post if source else None
        is_advice = kind != "heading"
        if source and is_advice:
            self.warn_if_outdated(source)
        for risk in risks(text) if is_advice else ():
            self.add("heading", f"Take care: {risk}", source)
        is_strangers = bool(post and is_advice and self.paste.error)
        theirs = is_strangers and (kind == "code" or has_other_numbers(text, self.paste.text))
        self.parts.append(SummaryPart(kind, text, self.label(source) if source else 0, theirs))
        self.on_part(self.parts[-1])

    def warn_if_outdated(self, source: CitedSource) -> None:
        if source.post and source.post.result.outdated:
            self.add("heading", f"Outdated: {source.post.result.outdated}", source)

    def label(self, source: CitedSource) -> int:
        for each in self.citations:
            if (each.url, each.id) == (source.url, source.id):
                return each.label
        self.citations.append(
            Citation(len(self.citations) + 1, source.url, source.id, source.credit)
        )
        return len(self.citations)
