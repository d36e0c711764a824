from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag.analysis.resolution import ThreadVerdict, resolve
from rag.core.threads import Post, Thread
from rag.sources.cleaning import clean

UNRESOLVED = ThreadVerdict("unresolved")


def post(author, body, **fields):
    return Post(
        **{"number": 0, "url": None, "markup": "markdown", **fields}, body=body, author=author
    )


def verdict(*replies, title="Loss is NaN", asker="ann", **fields):
    posts = (post(asker, "Why is my loss NaN after one step?"), *replies)
    numbered = tuple(replace(each, number=number) for number, each in enumerate(posts, 1))
    thread = Thread("forum/1", None, title, numbered, **fields)
    return resolve(thread, [clean(each) for each in numbered])


ADVICE = post("bob", "You should lower the learning rate.")


@pytest.mark.parametrize(
    "words",
    [
        "That worked, thanks!",
        "Works like a charm.",
        "Thanks, it’s working now. Is there a way to log the rate too?",
        "Exactly what I was looking for.",
        "I will try it.\n\nEdit: that fixed it.",
        "It didn't work at first, but after a restart the error is gone.",
        "Ah, that makes sense. Thanks.",
        "Thank you so much!",
        "It worked! For others with the same problem, restart the kernel too.",
    ],
)
def test_the_asker_confirms(words):
    assert verdict(ADVICE, post("ann", words)) == ThreadVerdict("likely", 1)


@pytest.mark.parametrize(
    "words",
    [
        "Thanks, but it still fails.",
        "Thanks! Same error.",
        "Thanks, I will try it.",
        "Great, I'll give it a go tomorrow.",
        "Thanks for the reply.",
        "The problem was not the rate.",
        "Thanks in advance!",
        "That didn't work.",
        "it doesnt work now",
        "I haven't solved it.",
        "I never figured it out.",
        "Has this been fixed now?",
        "Do you think that solved it?",
        "If that fixes it, I owe you one.",
        "I hope it works now.",
        "It worked before the upgrade.",
        "It only works on the CPU.",
        "It works on the CPU, but crashes on the GPU.",
        "That makes sense, but my rate is already tiny.",
        "My colleague said that fixed it.",
        'The release notes read "the problem is solved".',
        "> That worked for me\n\nWhich version was that",
        "```\n# it works now\n```",
    ],
)
def test_words_that_confirm_nothing(words):
    assert verdict(ADVICE, post("ann", words)) == UNRESOLVED


@pytest.mark.parametrize(
    "words",
    [
        "The issue was my rate.",
        "The problem I was having was a rate of 10.",
        "Rookie mistake: the rate is 10.",
        "In case anybody runs into this issue, scale the inputs.",
    ],
)
def test_the_asker_names_the_cause(words):
    assert verdict(post("ann", words)) == ThreadVerdict("likely", 1)


def test_a_quoted_confirmation_is_not_the_askers():
    body = '<aside class="quote" data-post="2"><blockquote>That worked!</blockquote></aside>Hm.'
    assert verdict(ADVICE, post("ann", body, markup="html")) == UNRESOLVED


def test_other_people_and_likes_are_no_evidence():
    assert verdict(replace(ADVICE, likes=40), post("cy", "Same here. Thanks!")) == UNRESOLVED


def test_thanks_need_somebody_who_helped():
    assert verdict(post("ann", "Thanks!")) == UNRESOLVED
    assert verdict(post("bob", "Which version is it?"), post("ann", "2.1, thanks")) == UNRESOLVED


def test_the_askers_own_fix():
    own = post("ann", "I figured it out: one label was -1. Dropping that row fixed it.")
    assert verdict(ADVICE, post("ann", "No luck."), own) == ThreadVerdict("likely", 3)
    assert verdict(own) == ThreadVerdict("likely", 1)


def test_a_relapse_undoes_a_confirmation_until_the_next_one():
    story = (ADVICE, post("ann", "That worked!"), post("ann", "Spoke too soon, it is back."))
    assert verdict(*story) == UNRESOLVED
    ending = (post("cy", "Try clipping the gradients."), post("ann", "That did the trick."))
    assert verdict(*story, *ending) == ThreadVerdict("likely", 4)


def test_a_follow_up_question_undoes_only_weak_evidence():
    question = post("ann", "How do I plot it?")
    assert verdict(ADVICE, post("ann", "That worked!"), question).status == "likely"
    assert verdict(ADVICE, post("ann", "Thanks!"), question) == UNRESOLVED


@pytest.mark.parametrize(
    "pointer",
    [
        post("ann", "That worked!", reply_to=3),
        post("ann", "@cyril that worked!"),
        post(
            "ann",
            '<aside class="quote" data-post="3"><blockquote>You should clip the gradients.'
            "</blockquote></aside>That worked!",
            markup="html",
        ),
    ],
)
def test_the_confirmation_points_at_its_post(pointer):
    rivals = (
        post("bob", "Hm."),
        post("cyril", "You should clip the gradients."),
        post("dee", "You should use a smaller batch size."),
        post("eve", "Hm."),
    )
    earlier = replace(rivals[0], author="ann")
    assert verdict(earlier, *rivals[1:], pointer).fix == 2
    assert verdict(earlier, *rivals[1:], post("ann", "That worked!")).fix != 2


def test_likes_choose_between_replies():
    liked = post("cy", "Clip the gradients.", likes=4)
    assert verdict(ADVICE, liked, post("ann", "Thanks both, it works now.")).fix == 2


def test_a_solved_title_needs_a_reply_to_show():
    assert verdict(ADVICE, title="[SOLVED] Loss is NaN") == ThreadVerdict("likely", 1)
    assert verdict(title="[SOLVED] Loss is NaN") == UNRESOLVED
    assert verdict(ADVICE, title="[Unsolved] Can this be solved") == UNRESOLVED


def test_no_asker_is_invented():
    assert verdict(post(None, "That worked, thanks!"), asker=None) == UNRESOLVED


def test_a_self_answer_where_every_reply_is_an_answer():
    other = replace(ADVICE, url="https://qa.example/a/7", likes=9)
    own = post("ann", "Cast the labels to long.", url="https://qa.example/a/8")
    assert verdict(other, own) == ThreadVerdict("likely", 2)
    assert verdict(other, replace(own, likes=-1)) == ThreadVerdict("likely", 1)
    assert verdict(other, replace(own, body="I still get NaN.")) == UNRESOLVED


def test_votes_decide_only_where_every_reply_is_an_answer():
    def voted(*likes, site="https://qa.example/a"):
        return verdict(*(replace(ADVICE, url=f"{site}/7", likes=each) for each in likes))

    assert voted(2, 5, 0) == ThreadVerdict("likely", 2)
    assert voted(1, 0) == UNRESOLVED
    assert voted(9, site="https://forum.example/t/a/3") == UNRESOLVED


def test_marks_decide():
    marked = replace(ADVICE, accepted=True)
    assert verdict(marked, post("ann", "It still fails.")) == ThreadVerdict("accepted", 1)
    assert verdict(marked, replace(marked, likes=2)) == ThreadVerdict("accepted", 2)
    assert verdict(ADVICE, missing_fix_url="https://forum.example/t/1/9") == ThreadVerdict(
        "accepted"
    )


@pytest.mark.parametrize(
    ("words", "corrects"),
    [
        ("Thanks! That should really be `nn.Linear(8, 2)`.", True),
        ("I think you meant optim.SGD there.", True),
        ("One small correction: the rate is the second argument.", True),
        ("Nearly. It should be:\n```\nlr = 0.1\n```", True),
        ("I found the paper too. It should be: Smith, 2019.", False),
        ("Thanks, it should be fine now.", False),
        ("Do you think it should be `lr=0.1`?", False),
        ("It should be `0.5`, but I still get NaN.", False),
    ],
)
def test_the_asker_corrects_the_accepted_answer(words, corrects):
    marked = replace(ADVICE, accepted=True)
    assert verdict(marked, post("ann", words)).correction == (2 if corrects else None)


def test_a_correction_answers_the_fix():
    marked, words = replace(ADVICE, accepted=True), "It should be `optim.SGD`."
    aside = post("cy", "Or use another optimiser.")
    assert verdict(marked, aside, post("ann", words, reply_to=2)).correction == 3
    assert verdict(marked, aside, post("ann", words, reply_to=3)).correction is None
    assert verdict(marked, post("cy", words)).correction is None
    assert verdict(ADVICE, post("ann", f"{words} It works now.")) == ThreadVerdict("likely", 1, 2)


PIECES = ["that worked", "thanks", "but", "still fails", "?", ".", "\n", "`", '"', "isn't", "it's"]
REPLIES = st.builds(
    post,
    st.sampled_from(["ann", "bob", "", None]),
    st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=8).map(" ".join),
    likes=st.integers(-3, 3),
    reply_to=st.none() | st.integers(0, 9),
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(REPLIES, max_size=6), st.sampled_from(["NaN", "[Solved] NaN"]))
def test_any_thread_gets_a_consistent_verdict(replies, title):
    found = verdict(*replies, title=title)
    if found.status == "unresolved":
        assert found == UNRESOLVED
    else:
        assert 1 <= found.fix <= len(replies)
        assert found.correction is None or found.fix < found.correction <= len(replies)
