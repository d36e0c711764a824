import pytest

from rag.tracebacks import parse
from rag.tracebacks.frames import module_of


@pytest.mark.parametrize(
    ("path", "module"),
    [
        ("/usr/lib/python3/dist-packages/torch/nn/functional.py", "torch.nn.functional"),
        (r"C:\Users\a\envs\dl\Lib\site-packages\torch\cuda\__init__.py", "torch.cuda"),
        (r"C:\Python311\Lib\multiprocessing\spawn.py", "multiprocessing.spawn"),
        ("~/conda/lib/python3.9/json/decoder.py", "json.decoder"),
        ("<frozen importlib._bootstrap>", "importlib._bootstrap"),
        ("/home/a/project/lib/model.py", None),
        ("/home/a/torch/train.py", None),
        ("<ipython-input-3-ab12>", None),
    ],
)
def test_library_paths_become_modules(path, module):
    assert module_of(path) == module


@pytest.mark.parametrize(
    "frame",
    [
        'Traceback (most recent call last):\n  File "a.py", line 12, in f\n    go()\n',
        "Cell In[3], line 12\n     11 x = 1\n---> 12 go()\n\n",
        "<ipython-input-3-abc> in f()\n     11 x = 1\n---> 12 go()\n\n",
        "File ~/a.py:12, in f(x)\n---> 12 go()\n\n",
    ],
)
def test_a_frame_keeps_its_line_number(frame):
    (found,) = parse(f"{frame}ValueError: no good").error.frames
    assert (found.line, found.code) == (12, "go()")


def test_a_pytest_frame_takes_its_line_number_from_below():
    report = "____ test_a ____\n\n    def test_a():\n>       go()\nE       ValueError: bad\n\n"
    (found,) = parse(f"{report}test_a.py:12: ValueError").error.frames
    assert (found.path, found.line) == ("test_a.py", 12)


@pytest.mark.parametrize("name", ["convert", "Module.convert", "Module.to.<locals>.convert"])
def test_ipython_names_a_function_as_python_does(name):
    text = f"File /srv/net.py:3, in {name}(t)\n----> 3 t.to(device)\n\nKeyError: 'a'"
    assert parse(text).error.frames[0].function == "convert"
