import pytest

from rag.results import Environment, Gpu
from rag.retrieval.outdated import outdated
from rag.tracebacks import parse

CURRENT = Environment(packages={"torch": "2.7.0"})
CU118 = "Run `pip install torch --index-url https://download.pytorch.org/whl/cu118`."


@pytest.mark.parametrize(
    ("fix", "reason"),
    [
        ("```\npip install torch==1.4.0 torchvision==0.5.0\n```", "Installs torch 1.4"),
        ("conda install pytorch=0.4.1 -c pytorch", "Installs torch 0.4"),
        ("pip install \\\n  torch-1.1.0-cp37-cp37m-win_amd64.whl", "Installs torch 1.1"),
        ("Here is my build: torch-1.5.0a0+abc-cp37-cp37m-win_amd64.whl", "Installs torch 1.5"),
        ("Downgrading PyTorch from 1.5 to 1.4 did it.", "Goes back to torch 1.4"),
        ("conda install pytorch cudatoolkit=10.2 -c pytorch", "Installs a CUDA 10.2 build"),
        ("Call `torch.symeig(a)`.", "Uses `torch.symeig`, which torch 2.0 removed"),
        ("```\nfrom torch._six import inf\n```", "Uses `torch._six`"),
    ],
)
def test_old_advice_is_marked_unless_the_user_is_as_old(fix, reason):
    assert outdated(fix, None, None).startswith(reason)
    assert outdated(fix, CURRENT, None).startswith(reason)
    assert outdated(fix, Environment(packages={"torch": "1.7.1"}), None) is None
    assert outdated(fix, Environment(python="3.6"), None) is None


@pytest.mark.parametrize(
    "fix",
    [
        "Call `.detach()`:\n```\nx = Variable(x).data\n```",
        "I run torch==1.4.0, and moving the model to the GPU fixed it.",
        "pip install torch==2.5.1",
        "pip install torch==1.4.0\n\nEdit: today it is\n\npip install torch==2.6.0",
        "pip install pytorch-ignite==0.4.2 efficientnet-pytorch==0.7.1",
        "Downloading torch-1.4.0-cp37-cp37m-win_amd64.whl shows that your Python is too old.",
        "Upgrade to PyTorch 1.5 or later.",
        "`torch.symeig` was removed; call `torch.linalg.eigh`.",
        "Your mask is `np.float`, so cast it to `np.uint8`.",
        "Zero the gradients:\n```\n" + "step()\n" * 9 + "torch.symeig(a)\n```",
        CU118,
    ],
)
def test_advice_that_still_holds_is_not_marked(fix):
    assert outdated(fix, CURRENT, None) is None


def test_an_answer_about_the_removed_name_may_quote_it():
    fix = "Write `torch.fft.rfft` for `torch.rfft`."
    error = parse("AttributeError: module 'torch' has no attribute 'rfft'").error
    assert outdated(fix, CURRENT, error) is None


def test_a_removal_counts_from_its_release():
    fix = "Use `np.trapz(y)`."
    assert outdated(fix, Environment(packages={"numpy": "2.3.1"}), None) is None
    assert "2.4" in outdated(fix, Environment(packages={"numpy": "2.4.0"}), None)


@pytest.mark.parametrize(
    ("fix", "gpu", "marked"),
    [
        (CU118, Gpu("NVIDIA GeForce RTX 5090"), True),
        (CU118, Gpu("NVIDIA GeForce RTX 4090"), False),
        ("Install the wheels with CUDA11.", Gpu("unnamed", "12.0"), True),
        ("Install the wheels with CUDA11.", Gpu("unnamed", "9.0"), False),
        ("You need to install PyTorch for CUDA 12.1.", Gpu("unnamed", "12.0"), True),
        ("Install PyTorch for CUDA 12.", Gpu("unnamed", "12.0"), False),
        ("Install PyTorch with CUDA 11.1 or newer.", Gpu("unnamed", "12.0"), False),
        ("Do not install PyTorch with CUDA 11.", Gpu("unnamed", "12.0"), False),
        ("pip install torch==2.5.1", Gpu("unnamed", "12.0"), True),
        (CU118.replace("118", "128"), Gpu("unnamed", "12.0"), False),
        (CU118.replace("118", "130"), Gpu("GeForce GTX 1080"), True),
    ],
)
def test_a_build_must_drive_the_gpu(fix, gpu, marked):
    reason = outdated(fix, Environment(gpus=[gpu]), None)
    assert ("cannot drive this GPU" in (reason or "")) == marked


def test_the_error_may_name_the_gpu_beside_those_that_the_build_has():
    error = parse(
        "UserWarning: This card with CUDA capability sm_120 is not compatible with the current "
        "PyTorch installation. It supports CUDA capabilities sm_50 sm_86 sm_90."
    ).error
    reason = outdated(CU118, None, error)
    assert reason == "Installs a CUDA 11.8 build, which cannot drive this GPU (sm_120)"
