from rag.evaluation.entailment import Judge

POST = (
    "Hello! Thanks for the code. The model is on the GPU, but the input is on the CPU. "
    "Move the input to the GPU before the forward pass.\n\n```\nx = x.cuda()\n```"
)


def test_only_an_entailed_sentence_is_supported():
    judge = Judge()
    entailed = judge.support("The input is on the CPU.", ["Update the driver.", POST])
    assert entailed.entailed
    assert "the input is on the CPU" in entailed.window
    assert judge.support("You should put the input on the GPU.", [POST]).entailed
    assert not judge.support("The model is not on the GPU.", [POST]).entailed
    assert not judge.support("Lower the learning rate to stop the divergence.", [POST]).entailed
    assert not judge.support("The input is on the CPU.", []).entailed
