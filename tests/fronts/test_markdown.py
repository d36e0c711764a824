from dataclasses import replace

from markdown_it import MarkdownIt

from rag import Assistant
from rag.fronts.markdown import answer_markdown
from support.answers import FULL

PASTE = """PyTorch version: 2.4.0
$ python fit.py --api_key q7Zr81LmXw03Tt5v
Traceback (most recent call last):
  File "/home/ada/fit.py", line 9, in <module>
    scores = head(batch, "q7Zr81LmXw03Tt5v")
  File "/env/site-packages/torch/nn/modules/linear.py", line 125, in forward
    return F.linear(input, self.weight, self.bias)
RuntimeError: mat1 and mat2 shapes cannot be multiplied (8x12 and 16x4)
"""


def test_the_block_has_the_evidence_and_no_secret_or_home():
    answer = Assistant.open().ask(PASTE)
    block = answer_markdown(answer, PASTE)
    for part in ("(8x12 and 16x4)", "~/fit.py:9  scores = head(", "torch 2.4.0"):
        assert part in block
    assert "torch.nn.modules.linear:125  return F.linear(" in block
    assert answer.causes[0].title in block
    assert "q7Zr" not in block and "/ada" not in block


def test_only_the_packages_that_bear_on_the_failure_are_listed():
    installed = "$ pip freeze\nnumpy==2.1.0\npillow==11.0.0\nscipy==1.14.0\ntorch==2.4.0\n"
    frame = '  File "/env/site-packages/PIL/Image.py", line 9, in open\n    read()'
    paste = f"{installed}Traceback (most recent call last):\n{frame}\nValueError: NumPy said no"
    block = answer_markdown(Assistant.open().ask(paste), paste)
    assert "```text\nnumpy 2.1.0\npillow 11.0.0\ntorch 2.4.0\n```" in block


def test_what_strangers_wrote_stays_text():
    html = MarkdownIt().render(answer_markdown(FULL, ""))
    assert "&lt;script&gt;" in html
    for live in ("<img", "<script", 'href="https://elsewhere', "\x1b"):
        assert live not in html


def test_a_shape_stays_in_one_piece():
    cause = replace(FULL.causes[0], evidence=["its input is float32 [256, 400]"])
    assert "float32 `[256, 400]`" in answer_markdown(replace(FULL, causes=[cause]), "")


def test_notes_are_not_called_threads():
    block = answer_markdown(
        Assistant.open().ask("how do I freeze layers of a pretrained model?"), ""
    )
    assert "### Related notes" in block and "thread" not in block
