import pytest

from rag.core.guards import risks, risks_of_edit


@pytest.mark.parametrize(
    ("step", "risk"),
    [
        ("torch.load(path, weights_only = False)", "runs any code"),
        ("Re-run it with `weights_only` set to `False`.", "runs any code"),
        ('os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"', "runs any code"),
        ("np.load(path, allow_pickle=True)", "runs any code"),
        ('{"trust_remote_code": true}', "your rights"),
        ("requests.get(url, verify=False)", "certificate"),
        ("model.load_state_dict(state, strict=False)", "random"),
        ("nvidia-smi | xargs kill -9", "unsaved work"),
        ("rm -rf ~/.cache/huggingface", "gone for good"),
        ("Try deleting the ~/.cache folder.", "gone for good"),
        ("init_process_group(timeout=timedelta(hours=9))", "stuck"),
        ("torch._dynamo.config.suppress_errors = True", "Silencing"),
        ("try:\n    step()\nexcept RuntimeError:\n    continue", "Silencing"),
        ("loss.requires_grad = True", "learns nothing"),
        ("export KMP_DUPLICATE_LIB_OK=TRUE", "check off"),
        ("Edit line 3 of site-packages/torch/_utils.py", "installed package"),
    ],
)
def test_a_step_that_lowers_a_guard_has_its_risk(step, risk):
    (found,) = risks(step)
    assert risk in found


@pytest.mark.parametrize(
    "step",
    [
        "torch.load(path, weights_only=True)",
        "restrict=False",
        "trust_remote_code=False",
        "x.requires_grad = True",
        "The kernel killed it.",
        "PYTORCH_MPS_HIGH_WATERMARK_RATIO=0.7",
        "Remove the call to torch.cuda.empty_cache().",
    ],
)
def test_an_ordinary_step_has_none(step):
    assert risks(step) == []


def test_an_edit_answers_only_for_what_it_adds():
    loose = "net.load_state_dict(state, strict=False)"
    assert risks_of_edit("net.load_state_dict(state)", loose)
    assert risks_of_edit(loose, f"{loose}\n{loose}")
    assert not risks_of_edit(loose, loose.replace("net", "net.module"))
