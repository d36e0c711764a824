import os

import pytest

from rag.evidence.failure import gather_evidence
from rag.evidence.source_files import Access
from rag.rules.expressions import evaluate

SOURCE = """\
class Net:
    def __init__(self):
        self.head = make(
            4,
            bias=False,  # .detach()
        )

    def forward(self, x):
        return self.head(x).detach()


def log(value):
    print(value.item())


net = Net()
for batch in loader:
    with no_grad():
        out = net(batch)
    loss = out.sum()
    loss.backward()
"""


def paste(path, code="loss.backward()"):
    header = f'Traceback (most recent call last):\n  File "{path}", line 21, in <module>'
    return f"{header}\n    {code}\nRuntimeError: no graph"


@pytest.fixture
def script(tmp_path):
    (tmp_path / "train.py").write_text(SOURCE)
    return tmp_path / "train.py"


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (r"flow(r'\.detach\(').line", 9),
        ("flow('no_grad').line", 18),
        ("flow('bias=').line", 5),
        (r"not flow(r'\.item\(')", True),
        (r"source(r'\.item\(').function", "log"),
        ("definition('self.head').line", 3),
        ("definition('out').inside", ["with no_grad():", "for batch in loader:"]),
        ("here.in_loop and not definition('net').in_loop", True),
        ("not flow('sum', 'batch')", True),
    ],
)
def test_lines_are_found_by_what_feeds_the_failure(script, expression, value):
    assert evaluate(expression, gather_evidence(paste(script), Access()).facts) == value


def test_what_the_failing_function_would_return_does_not_feed_the_failure(tmp_path):
    path = tmp_path / "train.py"
    path.write_text(
        "def fit(out):\n    hits = out.argmax()\n    out.backward()\n    return hits\n"
        "fit(net().detach())\n"
    )
    text = (
        f'Traceback (most recent call last):\n  File "{path}", line 5, in <module>\n'
        f'    fit(net().detach())\n  File "{path}", line 3, in fit\n    out.backward()\n'
        "RuntimeError: no graph"
    )
    facts = gather_evidence(text, Access()).facts
    assert evaluate("flow('detach') and not flow('argmax')", facts) is True


def test_without_the_source_absence_is_unknown(script):
    facts = gather_evidence(paste(script)).facts
    assert evaluate("flow('backward').line", facts) == 21
    assert evaluate("not flow('no_grad')", facts) is None


def test_only_a_small_local_python_file_that_still_holds_the_line_is_read(script, tmp_path):
    def read(path, access=None, **line):
        return gather_evidence(paste(path, **line), access or Access()).files

    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "link.py").symlink_to(script)
    (tmp_path / "train.txt").write_text(SOURCE)
    (tmp_path / "huge.py").write_text(SOURCE + "#" * 1_000_000)
    os.mkfifo(tmp_path / "pipe.py")
    assert read(script) == read(script, Access(tmp_path)) == [script]
    assert read(script, code="other()") == read(f"/{script}") == []
    assert read(tmp_path / "inner" / "link.py", Access(tmp_path / "inner")) == []
    assert [read(tmp_path / name) for name in ("train.txt", "huge.py", "pipe.py")] == [[]] * 3


def test_a_file_saved_on_windows_reads_the_same(script):
    script.write_bytes(b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode())
    assert evaluate("flow('no_grad').line", gather_evidence(paste(script), Access()).facts) == 18
