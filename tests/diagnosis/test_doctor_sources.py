import sys
from pathlib import Path

import pytest

from rag.diagnosis.doctor.sources import removed_apis
from rag.errors import RagError
from support.environments import Venv

CODE = """import numpy as np
from transformers import TrainingArguments
x = np.float(np.float32(1))
args = TrainingArguments("out", evaluation_strategy="no", no_cuda=True, seed=1)
try:
    from transformers import AdamW
except ImportError:
    pass
"""


def found(tmp_path, path, numpy, transformers):
    venv = Venv(tmp_path / "env").add("numpy", numpy).add("transformers", transformers, a=CODE)
    (tmp_path / "train.py").write_text(CODE)
    return list(removed_apis([path], venv.python))


def test_each_use_is_found_with_all_its_removed_arguments(tmp_path):
    name, call = found(tmp_path, tmp_path, "2.2.0", "5.1.0")
    assert (name.location.line, call.location.line) == (3, 4)
    assert "+x = float(np.float32(1))" in name.change.diff
    assert 'eval_strategy="no", use_cpu=True, seed=1' in call.change.diff


def test_what_the_installed_release_still_has_is_no_finding(tmp_path):
    assert found(tmp_path, tmp_path, "1.23.0", "4.40.0") == []


def test_a_file_that_is_not_python_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("words")
    with pytest.raises(RagError, match="holds no Python"):
        found(tmp_path, tmp_path / "notes.txt", "2.2.0", "5.1.0")


def test_a_file_that_does_not_parse_is_named_with_its_line(tmp_path, caplog):
    project = tmp_path / "project"
    project.mkdir()
    (project / "blank.py").write_text("# Nothing yet.\n")
    (project / "pasted.py").write_text("import os\nimport\xa0numpy\n", encoding="utf-8")
    python = Path(sys.executable)
    assert list(removed_apis([project / "blank.py", project], python)) == []
    assert "pasted.py is not valid Python at line 2" in caplog.text
    with pytest.raises(RagError, match="not valid Python at line 2"):
        list(removed_apis([project / "pasted.py"], python))
