"""What a title's vector says about its answer, learnt from the index's own threads.

A general model spends its dimensions on what a forum's threads all share, and on how a title is
worded. Canonical correlation analysis finds the directions along which titles and their answers
vary together. Two questions that are close along those have much the same answer.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rag.analysis.records import Part
from rag.embedding.base import Vectors, normalised

ANSWER_SPACE_FILE = "answer-space.npy"
# Fewer pairs teach little, and more teach no more.
FEWEST_PAIRS, _MOST_PAIRS = 500, 20_000
_DIRECTIONS = 128
# Added to each variance, as a share of their mean, so that noise is not stretched into a signal.
_RIDGE = 0.2


def write_answer_space(
    generation: Path, passages: NDArray[np.void], vectors_of: Callable[[NDArray[np.int64]], Vectors]
) -> None:
    answers = passages[passages["part"] == Part.FIX]
    if len(answers) < FEWEST_PAIRS:
        return
    answers = answers[:: len(answers) // _MOST_PAIRS + 1]
    # A thread's first passage is its title.
    titles = passages[np.searchsorted(passages["row"], answers["row"])]
    learnt = _learnt(vectors_of(titles["key"]), vectors_of(answers["key"]))
    np.save(generation / ANSWER_SPACE_FILE, learnt, allow_pickle=False)


class AnswerSpace:
    """In an index that was too small to learn one, vectors stay as they are."""

    def __init__(self, generation: Path) -> None:
        path = generation / ANSWER_SPACE_FILE
        self._learnt = np.load(path, allow_pickle=False) if path.exists() else None

    def project(self, vectors: Vectors) -> Vectors:
        if self._learnt is None:
            return vectors
        centre, directions = self._learnt[0], self._learnt[1:]
        # Not `@`: BLAS would wake its threads, which spin and take the cores from the model.
        return normalised(np.einsum("ij,kj->ik", vectors - centre, directions))


def _learnt(titles: Vectors, answers: Vectors) -> Vectors:
    """The titles' mean, then the directions, each as long as its correlation is strong."""
    centre = titles.mean(axis=0)
    titles, answers = titles - centre, answers - answers.mean(axis=0)
    left, right = _whitening(titles), _whitening(answers)
    directions, correlations, _ = np.linalg.svd(left.T @ (titles.T @ answers) @ right)
    strongest = (left @ directions * correlations).T[:_DIRECTIONS]
    return np.vstack([centre, strongest], dtype=np.float32)


def _whitening(centred: Vectors) -> Vectors:
    variances, axes = np.linalg.eigh(centred.T @ centred)
    floor = max(_RIDGE * variances.mean(), 1e-6)
    return np.asarray(axes / np.sqrt(variances + floor), np.float32)
