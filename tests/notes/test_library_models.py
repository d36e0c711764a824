"""A layer that the user did not write gets advice on its input, never a new size."""

import re

import pytest

from support.reproduce import Example, findings, preload, run

RESIZES = r"Change\(|[Ss]et (?:the layer's |this layer's )?`\w+` to|Build the (?:first|layer)"
SHAPES = "mat1 and mat2 shapes cannot be multiplied (8x2048 and 512x10)"
BERT = """import torch
from transformers import BertConfig, BertModel

config = BertConfig(
    vocab_size=9, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
)
model = BertModel(config)
"""


def paste(message, path="site-packages/timm/models/net.py", function="forward"):
    return f"""Traceback (most recent call last):
  File "/home/me/train.py", line 9, in <module>
    out = model(x)
  File "/venv/lib/python3.11/{path}", line 285, in {function}
    x = self.fc(x)
  File "/venv/lib/python3.11/site-packages/torch/nn/modules/linear.py", line 125, in forward
    return F.linear(input, self.weight, self.bias)
RuntimeError: {message}
"""


def advice(found):
    return "\n".join(f"{each.cause.advice} {each.cause.change}" for each in found)


@pytest.mark.parametrize(
    "path", ["site-packages/timm/models/net.py", "modules/transformers_modules/org/modeling.py"]
)
@pytest.mark.parametrize(
    "message",
    [
        SHAPES,
        "Given groups=1, weight of size [32, 16, 3, 3], expected input[8, 24, 9, 9] to have 16"
        " channels, but got 24 channels instead",
        "running_mean should contain 24 elements not 16",
        "Given normalized_shape=[768], expected input with shape [*, 768], but got input of"
        " size[2, 7, 512]",
        "input.size(-1) must be equal to input_size. Expected 80, got 64",
    ],
)
def test_by_the_frames(message, path):
    found = findings(paste(message, path))
    assert "library's model" in advice(found) and not re.search(RESIZES, advice(found))


@pytest.mark.parametrize(
    "text",
    [
        paste(SHAPES, "site-packages/accelerate/hooks.py", "new_forward"),
        paste(SHAPES, "site-packages/transformers/trainer.py", "compute_loss"),
        "```python\nmodel.fc = nn.Linear(512, 10)\n```\n" + paste(SHAPES),
    ],
    ids=["wrapped", "trainer", "replaced head"],
)
def test_the_users_own_layer_still_gets_its_size(text):
    assert "`in_features` to 2048" in advice(findings(text))


def inspected(program, folder):
    preload([Example("", None, program, "")])
    failed = run(program, folder / "job")
    return advice(findings(failed.output, failed.inspection, read_files=True))


def test_a_real_model_with_the_wrong_input(tmp_path):
    shown = inspected(BERT + "model.encoder(torch.ones(2, 3, 5))\n", tmp_path)
    assert "library's model" in shown and not re.search(RESIZES, shown)


def test_a_real_model_with_a_layer_that_the_user_replaced(tmp_path):
    program = "model.pooler.dense = torch.nn.Linear(5, 8)\nmodel(torch.ones(2, 3).long())\n"
    assert "`in_features` to 8" in inspected(BERT + program, tmp_path)
