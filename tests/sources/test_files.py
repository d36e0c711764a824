import pytest

from rag.sources.files import find_files


@pytest.fixture
def root(tmp_path):
    for name in (
        "b.json",
        "a.json",
        ".hidden",
        ".git/x.json",
        "sub/c.json",
        "sub/d.md",
        "[a].json",
    ):
        (tmp_path / "dump" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "dump" / name).touch()
    (tmp_path / "outside.json").touch()
    return tmp_path / "dump"


def names(root, pattern=""):
    return [path.relative_to(root).as_posix() for path in find_files(str(root / pattern))]


def test_a_folder_is_read_in_order_without_hidden_files(root):
    assert names(root) == ["[a].json", "a.json", "b.json", "sub/c.json", "sub/d.md"]


def test_globs(root):
    assert names(root, "*/*.json") == ["sub/c.json"]
    assert names(root, "**/[bc].json") == ["b.json", "sub/c.json"]
    assert names(root, "s*") == ["sub/c.json", "sub/d.md"]


def test_a_path_that_exists_is_not_a_glob(root):
    assert names(root, "[a].json") == ["[a].json"]


def test_relative_and_home_paths(root, monkeypatch):
    monkeypatch.chdir(root)
    monkeypatch.setenv("HOME", str(root))
    assert [str(path) for path in find_files("?.json")] == ["a.json", "b.json"]
    assert find_files("~/a.json") == [root / "a.json"]


@pytest.mark.parametrize("pattern", ["", "**/*.json"])
def test_loops_and_dead_links_add_nothing(root, pattern):
    before = names(root, pattern)
    (root / "sub" / "up").symlink_to(root)
    (root / "further-up").symlink_to(root.parent)
    (root / "again").symlink_to(root / "sub")
    (root / "self.json").symlink_to(root / "self.json")
    (root / "dead.json").symlink_to(root / "gone")
    assert names(root, pattern) == before


@pytest.mark.parametrize("source", ["", "no/such/folder", "no/such/*.json", "~nobody-here/x"])
def test_nothing_there(source):
    assert find_files(source) == []
