from rag.evidence.failure import gather_evidence
from rag.evidence.source_files import Access

PADDING = "# " + "x" * 98 + "\n"


def files_read(script):
    paste = f'Traceback (most recent call last):\n  File "{script}", line 1\n    run()\nKeyError: 1'
    return [file.name for file in gather_evidence(paste, Access()).files]


def test_imports_are_followed_from_any_block_until_a_megabyte_is_read(tmp_path, caplog):
    for name in "abc":
        (tmp_path / f"{name}.py").write_text(PADDING * 4000)
    (tmp_path / "small.py").write_text(PADDING)
    script = tmp_path / "train.py"
    script.write_text(
        "run()\nimport a, b, c\ndef f():\n try: pass\n except OSError:\n  if f: import small\n"
    )
    assert files_read(script) == ["train.py", "a.py", "b.py", "small.py"]
    assert not caplog.text


def test_a_file_of_the_traceback_that_is_too_large_is_named(tmp_path, caplog):
    (script := tmp_path / "train.py").write_text("run()\n" + PADDING * 5000)
    assert files_read(script) == []
    assert f"{script} was not read" in caplog.text and "500 kB" in caplog.text


def test_files_of_the_traceback_past_the_twentieth_get_one_line(tmp_path, caplog):
    scripts = [tmp_path / f"part{number}.py" for number in range(23)]
    for script in scripts:
        script.write_text("run()\n")
    frames = "".join(f'  File "{script}", line 1, in f\n    run()\n' for script in scripts)
    failure = gather_evidence(f"Traceback (most recent call last):\n{frames}KeyError: 1", Access())
    assert len(failure.sources) == 20
    (line,) = caplog.messages
    assert line.startswith(f"{scripts[2]} and 2 more were not read")
