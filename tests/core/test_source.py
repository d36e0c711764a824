import ast
import subprocess
from contextlib import chdir

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag.core.changes import change_of
from rag.core.source import Source

LINES = st.sampled_from(
    [
        "x = f('é😀', 1)",
        "if x:\n\ty = g('日本', 2)  # ü",
        "z = h(\n    3,\n    k='\x0c\u2028',\n)",
        "a = 4; b = 'ß', 5  ",
        "",
    ]
)


def call_in(source):
    return next(node for node in ast.walk(source.tree) if isinstance(node, ast.Call))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(LINES, max_size=6),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["", "\n"]),
    st.sampled_from(["train.py", "my code/é.py"]),
    st.data(),
)
def test_patch_applies_the_diff_as_the_edits_do(tmp_path_factory, lines, eol, bom, end, name, data):
    text = bom + ("\n".join([*lines, "last = 0"]) + end).replace("\n", eol)
    folder = tmp_path_factory.mktemp("patch")
    file = folder / name
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(text.encode())
    source = Source(str(file), text)
    constants = [node for node in ast.walk(source.tree) if isinstance(node, ast.Constant)]
    assert all(ast.literal_eval(source.code(node)) == node.value for node in constants)

    chosen = data.draw(st.lists(st.sampled_from(constants), min_size=1, unique=True))
    with chdir(folder):
        change = change_of({source.file: source}, [source.replace(n, "(\n'ñ')") for n in chosen])
    subprocess.run(["patch", "-p1", "-F0"], input=change.diff.encode(), cwd=folder, check=True)
    edited = source.edited(change.edits)
    assert file.read_bytes() == edited.encode()
    assert edited.count("ñ") == len(chosen)
    assert edited.count("\n") == edited.count(eol)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f()", "f(k=2)"),
        ("f(a, k=g(1))", "f(a, k=2)"),
        ("f((a), ('é'))", "f((a), ('é'), k=2)"),
        ("f(\n\ta,  # one, (two)\n)", "f(\n\ta,\n\tk=2,  # one, (two)\n)"),
        ("f(\r\n  a\r\n)", "f(\r\n  a,\r\n  k=2\r\n)"),
        ("f(**options)", None),
        ("f(x for x in y)", None),
    ],
)
def test_set_keyword(before, after):
    source = Source("a.py", before)
    edit = source.set_keyword(call_in(source), "k", "2")
    assert (edit and source.edited([edit])) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f(k=1)", "f()"),
        ("f(a, k=(1))", "f(a)"),
        ("f(k=1, b=2), 3", "f(b=2), 3"),
        ("f(\n  a,\n  k=1,\n)", "f(\n  a,\n)"),
        ("f(a)", None),
    ],
)
def test_remove_keyword(before, after):
    source = Source("a.py", before)
    edit = source.remove_keyword(call_in(source), "k")
    assert (edit and source.edited([edit])) == after


def test_rename_keyword():
    source = Source("a.py", "f('é', old=1, other=2)")
    assert source.edited([source.rename_keyword(call_in(source), "old", "n")]) == (
        "f('é', n=1, other=2)"
    )
    assert source.rename_keyword(call_in(source), "old", "other") is None


def test_an_inserted_statement_has_its_neighbours_indent_and_line_end():
    source = Source("a.py", "if a:\r\n\tb()  # why\r\nc(); d()")
    inner, *shared = source.tree.body[0].body[0], *source.tree.body[1:]
    edits = [source.insert(inner, "x()"), source.insert(inner, "y()", after=True)]
    assert source.edited(edits) == "if a:\r\n\tx()\r\n\tb()  # why\r\n\ty()\r\nc(); d()"
    assert [source.insert(each, "x()") for each in shared] == [None, None]


@pytest.mark.parametrize(
    ("file", "text", "is_offered"),
    [
        ("a.py", "f(p, k=2)", True),
        ("a.py", "f(p, k=1", False),
        ("a.py", "f(p, k=1, k=2)", False),
        ("a.py", "f(p,k=1)  # the same", False),
        ("a.py", "f(p, k=undefined)", False),
        ("a.py", "f(p, weights_only=False)", False),
        ("lib/site-packages/a.py", "f(p, k=2)", False),
    ],
)
def test_only_a_sound_edit_of_the_users_code_is_a_change(file, text, is_offered):
    source = Source(file, "f(p, k=1)\n")
    assert bool(change_of({file: source}, [source.replace(call_in(source), text)])) == is_offered
