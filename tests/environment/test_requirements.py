from rag.environment.requirements import declared

LINES = [
    "NumPy>=1.22",
    'numpy<2; python_version < "3.10"',
    'colorama; sys_platform == "win32"',
    'sqlalchemy>=2; extra == "sql"',
    'tables>=3; python_version > "3.12" and extra == "hdf"',
    'pytest==7; extra == "testing"',
    "not a requirement!",
]


def test_every_line_that_applies_counts():
    found = declared(LINES, {"python_version": "3.9", "sys_platform": "linux"})
    assert found == ({"numpy": ">=1.22,<2"}, {"sqlalchemy": ">=2"})


def test_for_an_unknown_python_only_what_always_holds_counts():
    assert declared(LINES) == ({"numpy": ">=1.22"}, {"sqlalchemy": ">=2"})
