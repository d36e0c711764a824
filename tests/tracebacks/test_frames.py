import pytest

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
