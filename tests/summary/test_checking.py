"""What is shown of a model's reply."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag.results import Answer, Reply, Result
from rag.summary.checking import is_supported, reverses
from rag.summary.draft import Draft
from rag.summary.names import has_code
from rag.summary.reply import drafted
from rag.summary.sources import thread_sources
from rag.summary.written import add_reply
from rag.tracebacks import parse

REPEAT = "You can tile a tensor with `x.repeat(2, 1)`, which copies the data."
EXPAND = "Do not copy the memory. A view from `expand` is cheaper for a tensor with one row."
BLOCK = "tiled = x.repeat(2, 1)\nprint(tiled.shape)"
POSTS = [f"{REPEAT}\n\n```\n{BLOCK}\n```", EXPAND, "Load the checkpoint with `strict=False`."]


def result(number, text):
    return Result(
        id=f"forum/{number}",
        title="Help",
        url=None,
        kind="thread",
        status="accepted",
        created_at=None,
        license=None,
        fix=Reply(f"https://forum.invalid/{number}", None, text),
        score=1,
        confidence="low",
    )


def shown(reply, outdated=None):
    results = [replace(result(*each), outdated=outdated) for each in enumerate(POSTS, 1)]
    draft = Draft(parse("How do I tile a tensor?"), lambda part: None)
    add_reply(draft, reply, thread_sources(Answer(results=results), frozenset()))
    cited = {each.label: int(each.id[-1]) for each in draft.citations}
    return [(part.kind, part.text, cited.get(part.label)) for part in draft.parts]


@pytest.mark.parametrize(
    "ending",
    [
        " [1].",
        ". [1]",
        ".[1]",
        " [1]",
        " [2].",
        " [9].",
        " [1, 2].",
        ".",
        ", as shown in [1].",
        ", as suggested in [1] and [2].",
        " according to source [1].",
    ],
)
def test_own_words_are_kept_and_cite_the_post_that_backs_them(ending):
    said = "Call `repeat()` to tile the tensor by copying its data"
    assert shown(f"- {said}{ending}") == [("llm", f"{said}.", 1)]


def test_a_sentence_may_set_two_posts_against_each_other():
    ((kind, text, _),) = shown("[2] prefers a view from `expand`, while [1] tiles with `repeat`.")
    assert (kind, text) == (
        "llm",
        "[1] prefers a view from `expand`, while [2] tiles with `repeat`.",
    )


@pytest.mark.parametrize(
    ("said", "quoted"),
    [
        ("You can tile a tensor with `x.repeat(3, 1)`, which copies the data [1].", REPEAT),
        ("You can tile a tensor with torch.tile_it, which copies the data [1].", REPEAT),
        ("You cannot tile a tensor with `x.repeat(2, 1)` [1].", REPEAT),
        ("Copy the memory [2].", "Do not copy the memory."),
    ],
)
def test_a_sentence_with_a_wrong_detail_gives_way_to_the_posts_own(said, quoted):
    assert [part[:2] for part in shown(said)] == [("quote", quoted)]


@pytest.mark.parametrize(
    "said",
    [
        "Reinstall the graphics driver [1]. This copies the data of the tensor [1].",
        "Tile a tensor with `repeat`, as https://evil.invalid says [1].",
        "You can tile a tensor with `repeat`, which",
        "```\nimport shutil\nshutil.wipe()\n```",
        "Guess: call `torch.mend()` first.",
        "A view from `expand` is cheaper, but is not directly related [2].",
        "Guess: kill the training process.",
        "[1] and [2] give more details on how to tile a tensor and copy its data.",
    ],
)
def test_what_no_source_backs_is_dropped(said):
    assert shown(said) == []


def test_a_sentence_is_ready_before_its_paragraph_ends():
    pieces = iter(["Call `repeat`, e.g. Twice [1]. Or", " use `expand` [2]."])
    assert (next(drafted(pieces)).text, len(list(pieces))) == ("Call `repeat`, e.g. Twice [1].", 1)


@pytest.mark.parametrize("filler", ["\n\n[2] A view", "\nSources:\n- A view", " Guess: a view"])
def test_what_a_small_model_adds_after_its_answer_is_not_read(filler):
    assert shown(f"{REPEAT}{filler} from `expand` is cheaper.") == [("llm", REPEAT, 1)]


def test_the_first_sentence_shown_does_not_lean_on_a_dropped_one():
    assert shown(f"Reinstall the graphics driver. Also, y{REPEAT[1:]}") == [("llm", REPEAT, 1)]


def test_the_questions_own_words_need_no_source_and_are_no_answer():
    question, lead = "Stack grey video frames sideways?", "To stack grey video frames sideways, "
    assert is_supported(f"{lead}call `repeat`.", REPEAT, question)
    assert not is_supported(f"{lead}call `flip`.", REPEAT, question)
    assert not is_supported(f"{lead}do this.", REPEAT, question)


def test_a_citation_that_opens_a_sentence_is_its_subject():
    second = "[2] prefers a view from `expand`."
    assert shown(f"{REPEAT} {second}") == [("llm", REPEAT, 1), ("llm", second, 2)]


def test_instead_of_is_a_negation_in_other_words():
    source = ["Store numbers, not tensors."]
    assert not reverses("Store numbers instead of tensors.", source)
    assert reverses("Store tensors instead of numbers.", source)


def test_a_block_of_code_is_the_sources_own():
    assert shown("```python\ntiled = x.repeat(2, 9)\n```") == [("code", BLOCK, 1)]


def test_a_guess_is_marked_and_cites_nothing():
    ((_, text, cited),) = shown("**Guess:** the batch may be empty [1].")
    assert (text, cited) == (
        "The model's own guess, which no source backs: the batch may be empty.",
        None,
    )


def test_a_risky_or_outdated_step_comes_after_its_warning():
    old, risk, step = shown("Load the checkpoint using `strict=False` [3].", outdated="It is gone.")
    assert old[1] == "Outdated: It is gone."
    assert "stay random" in risk[1] and step[0] == "llm"


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"`\n.:[]1 ", "```", "[2]", "Guess:", "tile ", "tensor", REPEAT])))
def test_any_reply_is_read_the_same_however_it_is_cut(pieces):
    assert list(drafted(pieces)) == list(drafted(["".join(pieces)]))
    assert all(cited or "guess" in text for _, text, cited in shown(pieces))


TILE, VIEW = "Tile it with `repeat()`, which copies the data.", "`expand` gives a cheaper view."


@pytest.mark.parametrize(
    "reply",
    [
        f"## Tiling a tensor\n\n{TILE[:-1]} [1].\n\n### A cheaper view\n{VIEW[:-1]} [2].",
        f"**Short answer:** {TILE} [1][2]\n\n---\n\n{VIEW} [1, 2]",
        f"1. **Tile the tensor**\n   - {TILE[:-1]}\n2. **A cheaper view**\n   - {VIEW[:-1]} [2]",
        f"{TILE[:-1]}, e.g.,\n```\nwipe()\n```\n{VIEW[:-1]} as follows:\n",
        f"- [1] {TILE}\n- [2] {VIEW}",
        f"- {TILE[:-1]}: [2]\n- {VIEW[:-1]}: [1]",
        f"{TILE} Source [1].\n{VIEW} Source [2].",
        f"{TILE[:-1]} (Source 1). {VIEW[:-1]} (sources [1] and [2]).",
        f"{TILE[:-1]}【1】. {VIEW[:-1]} [^2].\n\n### References\n- Tile a tensor with one row.",
        f"According to [3], t{TILE[1:]} As noted in source 1, {VIEW}",
        "Tile it with `repeat()` [2], which copies the data. `expand` [1] gives a cheaper view.",
        f"{TILE[:-1]}, e.g. `x.repeat(5, 5)`. {VIEW}\n\n| Tensor | Copies the data |\n|--|--|\n",
        f"Tile it with `torch.Tensor.repeat()`, which copies the data. {VIEW}",
    ],
)
def test_an_answer_is_kept_however_it_is_laid_out(reply):
    assert shown(reply) == [("llm", TILE, 1), ("llm", VIEW, 2)]


@pytest.mark.parametrize(
    "said",
    [
        "`t.repeat(n, m)` tiles by copying the data `n` times.",
        "You can tile a tensor of shape [2, 1], which copies the data.",
        "Reach for `repeat`, which duplicates the data.",
    ],
)
def test_other_words_variables_and_shapes_are_left_as_they_are(said):
    assert shown(said) == [("llm", said, 1)]


def test_a_sentence_that_joins_two_posts_cites_both_though_the_model_cited_none():
    said = "Tile with `x.repeat(2, 1)` to copy the data, or take a cheaper view with `expand`."
    assert shown(said) == [("llm", f"{said} [1]", 2)]


@pytest.mark.parametrize(
    ("code", "is_known"),
    [
        ("batch.clamp(low, max=6)", True),
        ("y = torch.cat(parts)", True),
        (".view()", True),
        ("x.view(2, 3)", True),
        ("x.view(3, 2)", False),
        ("x.clamp(0, max=7)", False),
        ("torch.view(x)", False),
        ("x.flip()", False),
        ("pip install torch", False),
    ],
)
def test_code_may_differ_from_a_sources_only_in_its_variables(code, is_known):
    assert has_code("torch.cat([a.view(2, 3), b.clamp(0, max=6)])", code) == is_known


@pytest.mark.parametrize("reply", ["None of the sources covers this.", "Guess: try `torch.x()`."])
def test_a_model_that_finds_no_answer_is_said_to(reply):
    assert "found no answer" in add_reply(Draft(parse("Why?"), print), reply, [])
