"""What was seen, whether or not a cause follows from it."""

from rag.fronts.terminal.screen import INDENT, Screen, shortened
from rag.fronts.wording import place_label, rank_label
from rag.results import Answer


def show_observed(screen: Screen, answer: Answer) -> None:
    if not (answer.observed or answer.ranks):
        return
    screen.line("Observed", "bold")
    for line in answer.observed:
        screen.item(INDENT, line)
    for rank in answer.ranks:
        screen.item(INDENT, f"{rank_label(rank)}: {rank.state}")
        if place := rank.location:
            screen.line(f"{INDENT * 2}{place_label(place)}  {shortened(place.code, 100)}", "cyan")
    screen.line()
