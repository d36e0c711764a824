import json
import sys
import venv

import pytest

from rag.core.settings import home
from rag.environment.moves import Move
from rag.jobs.history import RunHistory, what_moved
from support.commands import rag

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses a POSIX layout")


@pytest.fixture
def job(tmp_path, monkeypatch):
    venv.create(tmp_path / "env", symlinks=True)
    (site,) = tmp_path.glob("env/lib/python*/site-packages")
    (site / "shapes.py").write_text("def area(): pass")
    (site / "shapes-1.0.dist-info").mkdir()
    (tmp_path / "job.py").write_text("import shapes\nshapes.area()")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RAG_HOME", str(tmp_path / "home"))
    return [str(tmp_path / "env/bin/python"), "job.py", "--password=hunter22"], site


def test_a_failure_says_what_moved_since_the_last_good_run(job, tmp_path):
    command, site = job
    assert rag("run", "--", *command).returncode == 0
    (site / "shapes-1.0.dist-info").rename(site / "shapes-2.0.dist-info")
    (site / "shapes.py").write_text("def area(): return 1 / 0")
    (site / "other-3.dist-info").mkdir()
    failed = rag("run", "--markdown", "--report", "why.json", "--", *command)
    assert "shapes went from 1.0 to 2.0; other 3 was added" in failed.stderr
    assert "### Error" in failed.stderr
    causes = json.loads((tmp_path / "why.json").read_text())["causes"]
    assert any("Go back to shapes 1.0" in each["advice"] for each in causes)
    assert Move("shapes", "1.0", "2.0") in what_moved(command)


def test_the_record_is_private_and_for_one_command(job):
    command, site = job
    RunHistory(command).keep_as_good()
    (site / "shapes-1.0.dist-info").rmdir()
    (site / "other-3.dist-info").mkdir()
    (file,) = (home() / "good-runs").iterdir()
    assert file.stat().st_mode & 0o77 == 0 and "job.py" not in file.read_text()
    assert what_moved(command) == [Move("other", None, "3"), Move("shapes", "1.0", None)]
    assert what_moved([*command, "--fast"]) == []
    file.write_text("[1, 2")
    assert what_moved(command) == []
