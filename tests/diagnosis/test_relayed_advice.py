"""A remedy from a message or a forum answer is not passed on without its risk."""

from rag import Assistant
from support import forum
from support.discourse import code, paragraph
from support.indexes import index_of
from support.reproduce import findings


def test_a_messages_remedy_comes_below_its_risk():
    message = "ValueError: The widget table holds objects. Set `allow_pickle=True` to read it."
    (found,) = findings(forum.traceback(message))
    warning, _, remedy = found.cause.advice.partition("It says:")
    assert "runs any code" in warning and "allow_pickle=True" in remedy
    assert found.cause.confidence == "low"


def test_a_suggested_private_name_is_not_relayed():
    def advice(name):
        message = (
            f"AttributeError: 'Widget' object has no attribute 'spin'. Did you mean: '{name}'?"
        )
        return " ".join(each.cause.advice for each in findings(forum.traceback(message)))

    assert "spins" in advice("spins")
    assert "_spin" not in advice("_spin")


def test_a_forum_answer_that_lowers_a_guard_is_never_sure(tmp_path):
    error = "ValueError: odd widget count in the sprocket table"
    answer = paragraph("You need to load it like this:"), code("load(state, strict=False)")
    thread = forum.solved(6, "Widgets", "It fails.", error, *answer)
    assistant = Assistant.open(index_of(tmp_path, [*forum.topics(), thread]))
    (cause,) = assistant.ask(forum.traceback(error)).causes
    assert cause.confidence == "low"
    assert cause.advice.index("stay random") < cause.advice.index("load(state")
