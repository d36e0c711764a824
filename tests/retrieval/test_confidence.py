from dataclasses import replace

import pytest

from rag.retrieval.confidence import label
from rag.retrieval.weights import FITTED, Thresholds
from support import forum

WEIGHTS = replace(FITTED, error_thresholds=Thresholds(high=0.6, low=0.2))
FREEZE = "How do I freeze the backbone of a pretrained network?"
BREAD = "How long should sourdough rise?"
GENERIC = forum.traceback("AttributeError: 'NoneType' object has no attribute 'items'")


@pytest.mark.parametrize(
    ("probability", "specific", "generic"),
    [(0.19, "none", "none"), (0.2, "low", "low"), (0.59, "low", "low"), (0.6, "high", "low")],
)
def test_a_threshold_is_inclusive_and_a_generic_match_stays_low(probability, specific, generic):
    assert label(probability, False, WEIGHTS) == specific
    assert label(probability, True, WEIGHTS) == generic


@pytest.mark.parametrize(("text", "same"), [(forum.traceback(forum.SHAPES), 1), (FREEZE, 3)])
def test_only_the_same_problem_is_high(ranked, text, same):
    assert [number for number, hit in ranked(text).items() if hit.confidence == "high"] == [same]


@pytest.mark.parametrize("text", [forum.UNRELATED, BREAD])
def test_coming_first_is_no_evidence(ranked, text):
    assert {hit.confidence for hit in ranked(text).values()} == {"none"}


def test_a_generic_error_is_high_only_with_the_same_library(ranked):
    assert ranked(f"My network stops after one epoch.\n\n{GENERIC}")[6].confidence == "low"
    assert ranked(GENERIC)[6].confidence == "none"
    assert ranked(f"```\nimport flask\n```\n{GENERIC}")[6].confidence == "low"
    assert ranked(f"```\nimport timm\n```\n{GENERIC}")[6].confidence == "high"


@pytest.mark.parametrize(("bias", "expected"), [(0.5, "high"), (0.0, "low"), (-1.5, "none")])
def test_the_confidence_weights_are_log_odds(ranked, bias, expected):
    hits = ranked(forum.SHAPES, weights=replace(WEIGHTS, confidence={"bias": bias}))
    assert {hits[number].confidence for number in (1, 2, 3)} == {expected}


def test_a_question_has_thresholds_of_its_own(ranked):
    strict = replace(FITTED, question_thresholds=Thresholds(high=1.1, low=0.5))
    assert ranked(FREEZE, weights=strict)[3].confidence == "low"
    assert ranked(forum.SHAPES, weights=strict)[1].confidence == "high"
