import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag.rules.wordings import Message, match_example, match_wording

SIZES = "RuntimeError: the shard has size {{size}} but the plan wants {{shape}}"


def found(wording, text, kind="RuntimeError", **options):
    match = match_wording(wording, Message.of(kind, text, **options))
    return match and match.values


def test_blanks_become_numbers_and_shapes():
    text = "Worker 3:\nThe shard has  size `12` but the plan wants torch.Size([3, 4]). Sorry."
    assert found(SIZES, text) == {"size": 12, "shape": [3, 4]}


@pytest.mark.parametrize(
    ("wording", "text"),
    [
        ("cuDNN error: CUDNN_STATUS_NOT_INITIALIZED", "cuDNN error: CUDNN_STATUS_BAD_PARAM"),
        ("CUDA error: invalid device ordinal", "CUDA error: invalid device function"),
        ("object has no attribute 'item'", "'list' object has no attribute 'items'"),
        ("the driver returned Error 80", "the driver returned Error 803"),
        ("KeyError: 'labels'", "labels"),
        ("Killed", "The worker was Killed by its parent"),
    ],
)
def test_a_near_miss_is_no_match(wording, text):
    assert found(wording, text) is None


@pytest.mark.parametrize("blank", ["{{_}}", "{{code}}"])
def test_a_blank_does_not_hide_that_the_rest_differs(blank):
    wording = f"store error ({blank}) : shard is locked"
    assert found(wording, "store error (3) : disk is full", may_be_cut=True) is None
    assert found(wording, "store error (3) : shard is", may_be_cut=True) is not None


def test_a_qualified_class_is_a_type_whatever_its_name():
    wording = "store.exc.ShardMissing: {{name}}"
    assert found(wording, "train", kind="store.exc.ShardMissing") == {"name": "train"}
    assert found(wording, "store.exc.ShardMissing: train", kind=None) == {"name": "train"}
    assert found(wording, "train", kind="store.exc.ShardLocked") is None


def test_only_a_typed_message_may_stop_early():
    assert found(SIZES, "the shard has size 12", may_be_cut=True) == {"size": 12}
    assert found(SIZES, "the shard has size 12") is None
    assert found(SIZES, "the shard", may_be_cut=True) is None


def test_what_a_blank_skips_does_not_make_a_cut_match_longer():
    message = Message.of(None, "the shard was lost with all of its rows", may_be_cut=True)
    skipping = match_wording("the shard {{_}} rows and columns", message)
    assert skipping.length < match_wording("the shard was lost", message).length


def test_a_pasted_example_matches_other_sizes_and_paths():
    example = "OSError: cannot map 12 shards from /data/a/b.bin"
    assert match_example(example, Message.of("OSError", "cannot map 7 shards from /mnt/x/y.bin"))
    assert not match_example(example, Message.of("OSError", "cannot map 7 files from /mnt/x/y.bin"))


WORDS = st.lists(st.text("abcdef", min_size=3, max_size=6), min_size=3, max_size=6).map(" ".join)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(WORDS, WORDS, st.integers(-999, 10**9), st.text(max_size=30))
def test_a_filled_wording_gives_its_value_back(before, after, number, noise):
    text = f"{before} {number} {after}"
    assert found(f"{before} {{{{n}}}} {after}", text) == {"n": number}
    assert found(f"{before} {noise} {{{{n}}}} zzz", text) is None
