from importlib.metadata import version

import pytest
import torch

from rag.environment import compatibility as facts
from rag.environment.compatibility import Build


@pytest.mark.parametrize(
    ("name", "capability"),
    [
        ("NVIDIA GeForce RTX 5070 Ti Laptop GPU", "12.0"),
        ("NVIDIA RTX 5000 Ada Generation", "8.9"),
        ("Quadro RTX 5000", "7.5"),
        ("NVIDIA RTX A4000", "8.6"),
        ("NVIDIA A100-SXM4-80GB", "8.0"),
        ("NVIDIA A10G", "8.6"),
        ("Tesla P100-PCIE-16GB", "6.0"),
        ("gtx1080ti", "6.1"),
        ("NVIDIA Graphics Device", None),
    ],
)
def test_capability_by_name(name, capability):
    assert facts.capability_of(name) == capability


def test_the_first_and_the_last_build_for_a_gpu():
    assert facts.first_build("12.0") == Build("2.7", "12.8")
    assert facts.first_build("9.0") == Build("2.0", "11.8")
    assert facts.first_build("8.9") == Build("1.7", "11.0")
    assert facts.has_dropped("13.0", "7.0") and not facts.has_dropped("12.8", "7.0")
    assert facts.serving(["3.5"]) == []
    assert facts.first_build("99.0") is None


@pytest.mark.parametrize(
    ("library", "torch", "release"),
    [
        ("torchvision", "2.7.0+cu126", "0.22.0"),
        ("torchvision", "2.1.2.post4", "0.16.2"),
        ("torchvision", "2.16.0", "0.29.*"),
        ("torchaudio", "2.0.1", "2.0.2"),
        ("xformers", "2.6.0", "0.0.29.post3"),
        ("torchvision", "1.4.0", None),
        ("numpy", "2.7.0", None),
    ],
)
def test_partner(library, torch, release):
    assert facts.partner(library, torch) == release


def test_every_build_is_fully_described():
    for build in facts.builds():
        assert facts.kernels_of(build) and facts.least_driver(build.cuda), build
        for library in ("torchvision", "torchaudio"):
            release = facts.partner(library, build.torch).replace("*", "1")
            assert facts.admits(facts.torch_for(library, release), build.torch)


def test_the_kernels_agree_with_the_installed_torchs_own_table():
    table = torch.cuda.PYTORCH_RELEASES_CODE_CC
    assert table
    for cuda, kernels in table.items():
        ours = facts.kernels_of(Build(version("torch"), cuda))
        assert {int(kernel.replace(".", "")) for kernel in ours} == kernels["x86_64"]
