import subprocess
import sys
import traceback
from dataclasses import replace
from importlib.metadata import version

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag import Assistant
from rag.core.source import Source
from rag.diagnosis.api.causes import api_cause
from rag.environment.setup import Setup
from rag.evidence.failure import gather_evidence
from rag.evidence.source_files import Access, read_source
from rag.results import Environment, Location
from rag.tracebacks import Error, parse
from support.environments import Venv

SITE = "/opt/venv/lib/python3.11/site-packages"
USER = "/home/ana/project/train.py"


def paste(last_line, *frames):
    lines = [
        f'  File "{path}", line 7, in {function}\n    {code}' for path, function, code in frames
    ]
    return parse("\n".join(["Traceback (most recent call last):", *lines, last_line])).error


def user(code):
    return USER, "<module>", code


def api_causes(error, environment, files=()):
    known = {"environment": environment, "setup": lambda: Setup.pasted(environment)}
    sources = {str(f): Source(str(f), read_source(f, Access()) or "") for f in files}
    cause = api_cause(replace(gather_evidence(""), sources=sources, **known), error)
    return [cause] if cause else []


def diagnose(last_line, *frames, files=(), **packages):
    named = {name.replace("_", "-"): release for name, release in packages.items()}
    causes = api_causes(paste(last_line, *frames), Environment(packages=named), files)
    return causes[0] if causes else None


@pytest.mark.parametrize(
    ("code", "title", "advice"),
    [
        ("import torch; torch.irfft", "removed from torch in 1.8", "torch.fft.irfft"),
        ("import torch; torch.eye(2).symeig()", "removed from torch in 2.0", "torch.linalg.eigh"),
        ("from torch._six import inf", "`torch._six` was removed", "from torch import inf"),
        ("from torch.utils.data import Dataloader", "no `Dataloader`", "Write `DataLoader`"),
        ("from torch.utils import DataLoader", "no `DataLoader`", "from torch.utils.data import"),
        ("import torch; torch.cuda.is_avaliable()", "no `is_avaliable`", "is_available"),
        ("import torch; torch.view", "no `view`", "tensor.view("),
        ("import torch; torch.optim.adamw([])", "is a module", "torch.optim.AdamW"),
        ("import torch.functional as F; F.gelu", "no `gelu`", "import torch.nn.functional as F"),
        ("import torch; torch.nn.Conv2d(1, 1, kernal_size=3)", "kernal_size", "`kernel_size=`"),
        ("import torch; torch.optim.SGD([], learning_rate=1)", "learning_rate", "`lr=`"),
        ("import torch; torch.optim.lr_scheduler.StepLR(0, 1, verbose=1)", "in 2.7", "get_last_lr"),
        ("import torch; torch.nn.LSTM(1, 1, n_layers=2)", "`LSTM` has no", "`num_layers=`"),
        ("from transformers import BeitFeatureExtractor", "in 5.0", "AutoImageProcessor"),
        ("from torch._six import string_classes, container_abcs", "_six", "collections.abc"),
        ("from torch.optim import Optional", "no `Optional`", "from typing import Optional"),
        ("import numpy as np; np.int", "removed from numpy in 1.24", "`int`"),
        ("import numpy as np; np.float_", "removed from numpy in 2.0", "np.float64"),
        ("import numpy as np; np.AxisError", "in 2.0", "numpy.exceptions.AxisError"),
        ("from transformers import AdamW", "in 4.50", "from torch.optim import AdamW"),
        ("from transformers import LoraConfig", "no `LoraConfig`", "from peft import LoraConfig"),
        ("from huggingface_hub import cached_download", "in 0.26", "hf_hub_download"),
    ],
)
def test_a_real_failure_gets_the_change_to_make(tmp_path, code, title, advice):
    script = tmp_path / "train.py"
    script.write_text(code)
    with pytest.raises(Exception) as raised:
        exec(compile(code, script, "exec"), {})
    text = "".join(traceback.format_exception(raised.value))
    assert advice in Assistant.open().ask(text).causes[0].advice
    error = parse(text).error
    installed = {name: version(name) for name in ("torch", "numpy", "transformers")}
    for environment in (Environment(packages=installed), None):
        [cause] = api_causes(error, environment, [script])
        assert title in cause.title
        assert advice in cause.advice
        assert (cause.confidence, cause.location) == ("high", Location(str(script), 1, code))
        assert len(cause.title + cause.advice) <= 600


def test_a_name_that_is_too_new_means_an_upgrade():
    line = "AttributeError: module 'torch' has no attribute 'compile'"
    cause = diagnose(line, user("torch.compile(net)"), torch="1.13.1+cu117")
    assert "torch==2.0.1 torchvision==0.15.2" in cause.advice
    assert "You have 1.13.1+cu117" in cause.advice
    assert "install torch==2.0.1" in diagnose(line, user("torch.compile(net)")).advice


def test_the_version_decides_between_too_new_and_removed():
    line = "ImportError: cannot import name 'HybridCache' from 'transformers'"
    assert ">=4.44,<4.45" in diagnose(line, transformers="4.30.2").advice
    assert "removed" in diagnose(line, transformers="5.1.0").title


def test_a_version_that_has_the_name_is_not_blamed():
    line = "ImportError: cannot import name 'AdamW' from 'transformers'"
    cause = diagnose(line, transformers="4.40.0")
    assert (cause.confidence, "removed" in cause.title) == ("low", False)
    assert cause.check


def test_a_moved_module_gets_its_new_import():
    line = "ModuleNotFoundError: No module named 'diffusers.models.unet_2d_blocks'"
    cause = diagnose(line, user("from diffusers.models.unet_2d_blocks import UpBlock2D as Up"))
    assert "`from diffusers.models.unets.unet_2d_blocks import UpBlock2D`" in cause.advice


def test_a_plain_word_in_a_distant_module_is_no_move():
    line = "ImportError: cannot import name 'log' from 'torch.distributed.elastic.agent.server.local_elastic_agent'"  # noqa: E501
    assert "from torch import log" not in diagnose(line).advice


def test_an_unknown_model_is_no_misspelling_of_an_older_one():
    cause = diagnose("ImportError: cannot import name 'Qwen9ForCausalLM' from 'transformers'")
    assert (cause.confidence, '-U "transformers<6"' in cause.advice) == ("low", True)


def test_a_library_that_makes_the_call_is_upgraded_or_its_partner_pinned():
    cause = diagnose(
        "ImportError: cannot import name 'HfFolder' from 'huggingface_hub'",
        user("import datasets"),
        (f"{SITE}/datasets/load.py", "<module>", "from huggingface_hub import HfFolder"),
    )
    assert '`pip install "datasets>=2.16,<3"`' in cause.advice
    assert '"huggingface-hub<1.0"' in cause.advice
    assert cause.location is None


def test_a_library_moves_to_the_first_release_that_stopped_importing_a_name():
    cause = diagnose(
        "ImportError: cannot import name 'cached_download' from 'huggingface_hub'",
        (f"{SITE}/diffusers/utils/x.py", "<module>", "from huggingface_hub import cached_download"),
        diffusers="0.25.0",
        transformers="4.57.1",
        huggingface_hub="0.36.0",
    )
    # The older huggingface-hub that has the name would break this transformers.
    assert cause.advice.count("pip install") == 1 and '"diffusers>=0.29,<0.30"' in cause.advice


def test_a_package_name_from_the_paste_reaches_no_command():
    frame = (f"{SITE}/unheard_of/io.py", "read", "np.product(shape)")
    cause = diagnose("AttributeError: module 'numpy' has no attribute 'product'", frame)
    assert "`unheard_of`" in cause.title
    assert cause.advice.count("pip install") == cause.advice.count('pip install "numpy<2.0"') == 1


def test_a_downloaded_model_is_not_the_users_code():
    path = "/root/.cache/huggingface/modules/transformers_modules/acme/modeling.py"
    line = "AttributeError: 'DynamicCache' object has no attribute 'seen_tokens'"
    cause = diagnose(line, (path, "forward", "past = cache.seen_tokens"))
    assert "trust_remote_code" in cause.advice
    assert cause.location is None


def test_a_decorator_is_not_the_caller():
    cause = diagnose(
        "TypeError: SFTTrainer.__init__() got an unexpected keyword argument 'packing'",
        user("trainer = SFTTrainer("),
        (f"{SITE}/transformers/utils/deprecation.py", "wrapped", "return func(*args, **kwargs)"),
    )
    assert cause.advice.startswith("Move `packing=` into `SFTConfig(...)`")
    assert cause.location.file == USER


def test_a_keyword_that_from_pretrained_does_not_know_yet():
    cause = diagnose(
        "TypeError: MistralModel.__init__() got an unexpected keyword argument 'dtype'",
        user("model = AutoModel.from_pretrained(name, dtype=half)"),
        (
            f"{SITE}/transformers/modeling_utils.py",
            "from_pretrained",
            "cls(config, **model_kwargs)",
        ),
        transformers="4.51.3",
    )
    assert '"transformers>=4.56,<4.57"' in cause.advice


def test_a_field_inherited_from_another_library_is_that_librarys_change():
    line = "TypeError: DPOConfig.__init__() got an unexpected keyword argument 'no_cuda'"
    cause = diagnose(line, user("DPOConfig(no_cuda=True)"))
    assert "removed from transformers in 5.0" in cause.title


def test_an_old_python_leaves_the_class_to_the_failing_line():
    line = "TypeError: __init__() got an unexpected keyword argument 'fillcolor'"
    assert diagnose(line, user("transforms.RandomAffine(5, fillcolor=0)")).confidence == "high"
    assert diagnose(line).confidence == "low"
    assert diagnose(line, user("Painter(fillcolor=0)")) is None


@pytest.mark.parametrize("method", ["Distiller.compute_loss", "compute_loss"])
def test_an_override_lacks_what_the_library_now_passes(method):
    cause = diagnose(
        f"TypeError: {method}() got an unexpected keyword argument 'num_items_in_batch'",
        user("trainer.train()"),
        (f"{SITE}/transformers/trainer.py", "step", "self.compute_loss(m, num_items_in_batch=n)"),
    )
    assert "4.46" in cause.title
    assert "`num_items_in_batch=None`" in cause.advice


def test_the_users_own_class_is_not_the_librarys(tmp_path):
    script = tmp_path / "train.py"
    line = "TypeError: Trainer.__init__() got an unexpected keyword argument 'tokenizer'"
    script.write_text("from transformers import Trainer\n")
    assert diagnose(line, user("Trainer(tokenizer=t)"), files=[script])
    script.write_text("class Trainer:\n    pass\n")
    assert diagnose(line, user("Trainer(tokenizer=t)"), files=[script]) is None


@pytest.mark.parametrize(
    ("files", "shadow"),
    [
        ({"main.py": "from torch import nn", "torch.py": ""}, "torch.py"),
        ({"main.py": "import torch.nn", "torch.py": ""}, "torch.py"),
        ({"main.py": "import numpy\nnumpy.ones(1)", "numpy.py": ""}, "numpy.py"),
        ({"numpy.py": "import numpy\nnumpy.ones(1)"}, "numpy.py"),
        ({"main.py": "from datasets import load_dataset", "datasets/__init__.py": ""}, "datasets/"),
        ({"main.py": "import numpy.random", "random.py": ""}, "random.py"),
    ],
)
def test_a_file_that_shadows_a_package_is_renamed(tmp_path, files, shadow):
    for name, source in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(source)
    script = tmp_path / next(iter(files))
    failed = subprocess.run([sys.executable, script], capture_output=True, text=True)
    [cause] = api_causes(parse(failed.stderr).error, None, [script])
    assert cause.advice.startswith(f"Rename your `{shadow}`")
    assert cause.confidence == "high"


def test_an_installed_package_hides_a_folder_without_init(tmp_path):
    (tmp_path / "datasets").mkdir()
    line = "ModuleNotFoundError: No module named 'datasets.coco'"
    cause = diagnose(line, user("import datasets.coco"), files=[tmp_path / "train.py"])
    assert (cause.confidence, "__init__.py" in cause.advice) == ("high", True)


@pytest.mark.parametrize(
    "line",
    [
        "ModuleNotFoundError: No module named 'torch'",
        "ModuleNotFoundError: No module named 'torch._C._distributed_c10d'; 'torch._C' is not a package",  # noqa: E501
        "ImportError: cannot import name 'escape' from 'jinja2'",
        "AttributeError: 'NoneType' object has no attribute 'shape'",
        "AttributeError: 'Tensor' object has no attribute 'items'",
        "AttributeError: 'Conv2d' object has no attribute 'weight'",
        "AttributeError: 'numpy.ndarray' object has no attribute 'device'",
        "AttributeError: 'numpy.ndarray' object has no attribute 'unsqueeze'",
        "AttributeError: 'MyModel' object has no attribute 'generate'",
        "TypeError: forward() got an unexpected keyword argument 'labels'",
        "TypeError: __init__() got an unexpected keyword argument 'learning_rate'",
        "RuntimeError: CUDA out of memory.",
    ],
)
def test_other_errors_are_left_alone(line):
    assert diagnose(line) is None


WORDS = st.sampled_from(
    [
        "",
        "_",
        ".",
        "torch",
        "torch.nn",
        "numpy",
        "Trainer",
        "Trainer.__init__",
        "init",
        "é",
        "0",
        "(",
    ]
)
SHAPES = [
    "No module named '{}.{}'",
    "cannot import name '{1}' from '{0}' (/{0}.py)",
    "cannot import name '{1}'",
    "module '{}' has no attribute '{}'",
    "'{}' object has no attribute '{}'",
    "{}() got an unexpected keyword argument '{}'",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(SHAPES), WORDS, WORDS, st.sampled_from(["", "0.1", "2.7.0", "99.0", "x"]))
def test_any_message_gives_a_whole_cause_or_none(shape, owner, name, release):
    error = Error("TypeError", shape.format(owner, name), "", "exception", (), None)
    for cause in api_causes(error, Environment(packages={"torch": release, "numpy": release})):
        assert cause.advice
        assert (cause.confidence == "low") == bool(cause.check)


@pytest.mark.parametrize("module", ["runpy", "pickle", "concurrent/futures/thread"])
def test_the_standard_library_is_never_the_package_to_upgrade(module):
    frame = (f"/usr/lib/python3.11/{module}.py", "run", "return work()")
    cause = diagnose("ModuleNotFoundError: No module named 'torch._six'", frame)
    assert cause.title.startswith("`torch._six` was removed")


def test_a_shadowing_file_is_named_whatever_its_error(tmp_path):
    (tmp_path / "platform.py").write_text("print(1 / 0)")
    (tmp_path / "train.py").write_text("import numpy")
    failed = subprocess.run([sys.executable, tmp_path / "train.py"], capture_output=True, text=True)
    assert "ZeroDivisionError" in failed.stderr
    assert "platform.py" in Assistant.open().ask(failed.stderr).causes[0].title


@pytest.mark.parametrize(("torch", "warns"), [("2.1.2+cpu", True), ("2.3.0", False)])
def test_an_upgrade_to_numpy_2_warns_of_a_torch_that_it_breaks(torch, warns):
    error = "AttributeError: module 'numpy' has no attribute 'trapezoid'"
    advice = diagnose(error, user("np.trapezoid(y)"), numpy="1.26.4", torch=torch).advice
    assert "numpy>=2.0" in advice and ("2.1.2+cpu needs `numpy<2`" in advice) == warns


def test_versions_are_read_beside_the_file_that_lacks_a_name(tmp_path):
    venv = Venv(tmp_path / "my env (2)").add("peft", "0.4.0")
    command = [venv.python, "-c", "from peft import LoftQConfig"]
    log = subprocess.run(command, capture_output=True, text=True).stderr
    assert gather_evidence(log, Access()).environment.packages == {"peft": "0.4.0"}
    for access in (None, Access(tmp_path / "project")):
        assert gather_evidence(log, access).environment.packages == {}


def test_a_name_that_today_has_is_not_called_removed_for_a_gap_in_its_past():
    error = "ImportError: cannot import name 'ChatCompletionInputTool' from 'huggingface_hub'"
    cause = diagnose(error)
    assert "needs a newer" in cause.title and '"huggingface-hub>=0.23,<0.24"' in cause.advice


def test_a_removal_that_was_undone_says_so():
    error = "AttributeError: module 'numpy' has no attribute '{}'"
    assert "back in numpy 2.0" in diagnose(error.format("bool"), numpy="1.26.4").advice
    assert "back in" not in diagnose(error.format("float"), numpy="1.26.4").advice


@pytest.mark.parametrize(("owner", "takes_token"), [("HfApi", True), ("TrainingArguments", False)])
def test_no_pin_is_offered_for_a_keyword_that_a_class_never_took(owner, takes_token):
    error = f"TypeError: {owner}.__init__() got an unexpected keyword argument 'use_auth_token'"
    cause = diagnose(error, user(f"{owner}(use_auth_token=key)"))
    assert "has no" in cause.title and "pip install" not in cause.advice
    assert ("with `token=`" in cause.advice) == takes_token


def test_a_keyword_in_the_users_own_call_is_not_blamed_on_the_trainer():
    log = (
        f'Traceback (most recent call last):\n  File "{USER}", line 7, in <module>\n'
        "    Accelerator(dispatch_batches=True)\n"
        "TypeError: Accelerator.__init__() got an unexpected keyword argument 'dispatch_batches'"
    )
    assert "dataloader_config=" in Assistant.open().ask(log).causes[0].advice


@pytest.mark.parametrize(
    "path", [".../torch/_utils.py", "/deps/accelerate/state.py", f"{SITE}/acme/devices.py"]
)
def test_nobody_is_told_to_edit_installed_code(path):
    line = "AttributeError: module 'torch.cuda' has no attribute 'current_devise'"
    cause = diagnose(line, user("go()"), (path, "f", "torch.cuda.current_devise()"))
    assert cause is None or (cause.location is None and "current_device" not in cause.advice)


@pytest.mark.parametrize(
    ("owner", "name"),
    [("torch.mps", "current_device"), ("torch.mps", "memory_summary"), ("torch", "current_device")],
)
def test_another_devices_function_is_no_replacement(owner, name):
    line = f"AttributeError: module '{owner}' has no attribute '{name}'"
    advice = diagnose(line, user(f"{owner}.{name}()"), torch="2.5.1").advice
    assert not any(f"torch.{device}" in advice for device in ("cpu", "cuda", "xpu"))


def test_a_private_module_is_no_replacement():
    line = "ImportError: cannot import name 'CleanupHook' from 'torch.utils'"
    assert "_dynamo" not in diagnose(line, user("from torch.utils import CleanupHook")).advice


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("tok.encode_plus(text, max_length=6, pad_to_max_length=True)", ". Replace `pad_to_max"),
        ("ids = tok.encode_plus(", "If the call passes `pad_to_max_length=`"),
        ("tok.encode_plus(text, **options)", "If the call passes `pad_to_max_length=`"),
        ("tok.encode_plus(text)", None),
    ],
)
def test_the_arguments_that_must_change_are_named(code, said):
    line = "AttributeError: BertTokenizer has no attribute encode_plus"
    advice = diagnose(line, user(code)).advice
    assert said in advice if said else "pad_to_max_length" not in advice


def test_the_advised_tokenizer_call_pads_and_cuts():
    from rag.embedding.torch_libraries import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a"]
    tok = transformers.BertTokenizer(vocab={word: at for at, word in enumerate(words)})
    line = "AttributeError: BertTokenizer has no attribute encode_plus"
    advice = diagnose(line, user("tok.encode_plus(text, pad_to_max_length=True)")).advice
    new = advice.split("`pad_to_max_length=True` with `")[1].split("`")[0]
    rows = eval(f"tok(['a', 'a ' * 9], max_length=6, {new})", {"tok": tok})["input_ids"]
    assert list(map(len, rows)) == [6, 6]
