import pytest

from rag.tracebacks import parse


def modules(*paths):
    frames = "".join(f'  File "{path}", line 3, in f\n    go()\n' for path in paths)
    error = parse(f"Traceback (most recent call last):\n{frames}ValueError: no good").error
    return [frame.module for frame in error.frames]


@pytest.mark.parametrize(
    ("path", "module"),
    [
        (".../torch/_utils.py", "torch._utils"),
        ("<env>/torch/serialization.py", "torch.serialization"),
        ("~/…/transformers/trainer.py", "transformers.trainer"),
        (".../vllm/engine/llm_engine.py", "vllm.engine.llm_engine"),
        ("/opt/deps/datasets/arrow_dataset.py", "datasets.arrow_dataset"),
        ("/opt/deps/torchvision/datasets/folder.py", "torchvision.datasets.folder"),
        (r"D:\deps\torch\cuda\__init__.py", "torch.cuda"),
        ("torch/nn/modules/of_a_later_release.py", "torch.nn.modules.of_a_later_release"),
        ("pandas/_libs/index.pyx", "pandas._libs.index"),
    ],
)
def test_a_library_is_known_without_site_packages(path, module):
    assert modules(path) == [module]


@pytest.mark.parametrize(
    "path",
    [
        "/work/project/datasets/coco.py",
        "/work/project/datasets/builder.py",
        "/work/project/datasets/__init__.py",
        "/work/project/datasets/utils/crop.py",
        ".../datasets/coco.py",
        ".../datasets/utils.py",
        ".../models/net.py",
        "/work/transformers/trainer.py",
        "/work/transformers/models/vit.py",
        "/work/torch/utils.py",
        "/work/torch/utils/plots.py",
        "/work/deepspeed/examples/train.py",
    ],
)
def test_a_folder_of_the_users_may_have_a_librarys_name(path):
    assert modules(path, ".../torch/_utils.py") == [None, "torch._utils"]


def test_the_folder_of_one_library_shows_the_others():
    paths = ["/deps/datasets/load.py", "/deps/einops/einops.py", "/deps/torch/_tensor.py"]
    assert modules("/work/train.py", *paths) == [
        *(None, "datasets.load", "einops.einops", "torch._tensor")
    ]


def test_a_project_that_is_installed_into_keeps_its_own_folders():
    paths = ["/task/main.py", "/task/models/net.py", "/task/torch/_tensor.py"]
    assert modules(*paths) == [None, None, "torch._tensor"]
