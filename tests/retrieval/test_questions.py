import pytest

from rag import Assistant
from support.discourse import code, paragraph, topic
from support.indexes import index_of

TILE = "How do I tile a tensor?"
FAILS = paragraph("I tile a tensor.") + code("RuntimeError: the sizes do not match")
THREADS = [
    ("Tile a tensor", "Write a loop and call `append` on a list."),
    ("Tiling a tensor along a dimension", "Use `x.repeat(2, 1)`."),
    ("Copy a tensor several times", "That is `repeat`."),
    ("Duplicate the rows of a tensor", "Try `x.repeat(3, 1)`."),
    ("Freeze the backbone", "Clear `requires_grad` on the parameters of the backbone."),
    ("The forum's colours", "Choose the dark theme in your profile."),
    ("Tiles of a tensor", "My solution is at https://example.com/tiles.py"),
    ("The same rows again", "Call `torch.tile(x, 2)`."),
]


@pytest.fixture(scope="module")
def assistant(tmp_path_factory):
    topics = [
        topic(number, title, [paragraph(f"{title}. How?"), paragraph(answer)], accepted=2)
        for number, (title, answer) in enumerate(THREADS, 1)
    ]
    posts = [FAILS, paragraph("Check the sizes."), paragraph("Which?"), paragraph("The first.")]
    topics.append(topic(20, "Tile a tensor fails", posts, accepted=2))
    return Assistant.open(index_of(tmp_path_factory.mktemp("questions"), topics))


def signal(assistant, name, question=TILE):
    results = assistant.ask(question, k=10, explain=True).results
    return {int(each.id.rpartition("/")[2]): each.explain.get(name, 0) for each in results}


def test_an_answer_gains_from_the_api_names_that_others_use(assistant):
    shared = signal(assistant, "shared_apis")
    assert shared[2] > shared[1] == 0


def test_an_answer_gains_from_calling_a_name_in_the_question(assistant):
    asked = signal(assistant, "asked_apis")
    assert [number for number, part in asked.items() if part] == [8]


def test_an_answer_that_only_links_elsewhere_loses(assistant):
    link_only = signal(assistant, "link_only")
    assert [number for number, part in link_only.items() if part < 0] == [7]


def test_a_thread_loses_for_the_rarest_word_that_it_lacks(assistant):
    missing = signal(assistant, "missing_word", "tile a tensor")
    assert missing[1] == 0 > missing[3]


def test_a_thread_on_another_topic_is_furthest_in_meaning(assistant):
    meaning = signal(assistant, "thread_meaning")
    assert min(meaning, key=meaning.get) == 6


def test_errors_and_replies_are_counted(assistant):
    no_error, posts = signal(assistant, "no_error"), signal(assistant, "posts")
    assert no_error[1] > no_error[20] == 0
    assert posts[20] > posts[1]


def test_the_parts_add_up_to_the_score(assistant):
    for result in assistant.ask(TILE, explain=True).results:
        assert sum(result.explain.values()) == pytest.approx(result.score, abs=0.001)


@pytest.mark.parametrize("question", [TILE, "How can I freeze my backbone?"])
def test_the_answer_is_that_of_the_best_thread(assistant, question):
    answer = assistant.ask(question)
    assert answer.causes[0].threads == [answer.results[0].id]


@pytest.mark.parametrize("question", ["How do I bake bread?", "Export a model to Android"])
def test_a_question_that_no_thread_answers_gets_no_cause(assistant, question):
    answer = assistant.ask(question)
    assert answer.results
    assert answer.causes == []
