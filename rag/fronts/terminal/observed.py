"""What was seen, whether or not a cause follows from it."""

from rag.core.ranks import grouped
from rag.fronts.terminal.screen import INDENT, Screen, shortened
from rag.fronts.wording import labels, place_label
from rag.results import Answer


def show_observed(screen: Screen, answer: Answer) -> None:
    if not (answer.observed or answer.ranks):
        return
    screen.line(labels(answer).observed, "bold")
    for line in answer.observed:
        screen.entry(line)
    for group in grouped(answer.ranks):
        screen.entry(f"{group.label}: {group.state}")
        if place := group.location:
            screen.line(f"{INDENT * 2}{place_label(place)}  {shortened(place.code, 100)}", "cyan")
    screen.line()
