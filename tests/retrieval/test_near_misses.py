import pytest

from rag import Assistant
from support import forum
from support.discourse import paragraph
from support.indexes import ids, index_of

PAIRS = [
    ("RuntimeError: cuDNN error: CUDNN_STATUS_{}", "NOT_INITIALIZED", "BAD_PARAM"),
    ("RuntimeError: CUDA error: invalid device {}", "ordinal", "function"),
    ("AttributeError: 'Meter' object has no attribute '{}'", "item", "items"),
    ("ImportError: cannot import name '{}' from 'transformers'", "BertModel", "AdamW"),
    ("RuntimeError: the driver could not be started. Error {}: see its log", "803", "804"),
]


@pytest.fixture(scope="module")
def assistant(tmp_path_factory):
    errors = [wording.format(theirs) for wording, theirs, _ in PAIRS]
    threads = [
        forum.solved(number, error, "It fails.", error, paragraph("Do it the other way."))
        for number, error in enumerate(errors, 10)
    ]
    return Assistant.open(index_of(tmp_path_factory.mktemp("near"), [*forum.topics(), *threads]))


@pytest.mark.parametrize(("wording", "theirs", "mine"), PAIRS)
def test_another_identifier_or_code_is_another_error(assistant, wording, theirs, mine):
    assert assistant.ask(forum.traceback(wording.format(theirs))).results[0].confidence == "high"
    assert assistant.ask(forum.traceback(wording.format(mine))).results[0].confidence != "high"


def test_an_unresolved_thread_is_never_high(assistant):
    answer = assistant.ask(forum.traceback(forum.MEMORY), status="any")
    assert (ids(answer)[0], answer.results[0].confidence) == ("4", "low")
