import numpy as np
import pytest

from rag.analysis.records import Part
from rag.embedding.base import normalised
from rag.store.answer_space import FEWEST_PAIRS, AnswerSpace, write_answer_space
from rag.store.vectors import PASSAGE

TOPICS, DIMENSIONS = 10, 32


def learnt(folder, titles, answers):
    vectors = normalised(np.stack([titles, answers], axis=1).reshape(-1, DIMENSIONS))
    parts = (Part.TITLE, Part.FIX)
    passages = np.array([(at, at // 2, parts[at % 2], 2) for at in range(len(vectors))], PASSAGE)
    write_answer_space(folder, passages, lambda keys: vectors[keys])
    return AnswerSpace(folder)


def forum(count):
    """A title's wording, which its answer does not share, outweighs its topic."""
    random = np.random.default_rng(0)
    topics = np.arange(count) % TOPICS
    meaning = np.eye(DIMENSIONS)[topics]
    wording, style = random.normal(0, 0.6, (2, count, DIMENSIONS)) * (np.arange(32) >= TOPICS)
    return topics, normalised(meaning + wording), meaning + style


def nearest_has_the_topic(vectors, topics):
    cosines = vectors @ vectors.T - 2 * np.eye(len(vectors))
    return np.mean(topics[cosines.argmax(axis=1)] == topics)


def test_new_titles_with_one_answer_come_together(tmp_path):
    topics, titles, answers = forum(FEWEST_PAIRS + 100)
    space = learnt(tmp_path, titles[100:], answers[100:])
    assert nearest_has_the_topic(titles[:100], topics[:100]) < 0.5
    assert nearest_has_the_topic(space.project(titles[:100]), topics[:100]) > 0.95


def test_a_small_index_keeps_its_vectors(tmp_path):
    _, titles, answers = forum(FEWEST_PAIRS - 1)
    assert np.array_equal(learnt(tmp_path, titles, answers).project(titles), titles)


@pytest.mark.parametrize("alike", [0, 1])
def test_threads_that_all_say_the_same_give_no_nan(tmp_path, alike):
    _, *pair = forum(FEWEST_PAIRS)
    titles = pair[0]
    pair[alike] = np.ones_like(titles)
    assert np.isfinite(learnt(tmp_path, *pair).project(titles)).all()
