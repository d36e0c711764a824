import json
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import pytest

from rag.embedding.torch_libraries import torch, transformers
from rag.errors import RagError
from rag.llm import local_model
from rag.llm.local_model import LocalModel
from rag.llm.memory import free_memory
from rag.llm.model_folder import model_folder
from support.llm_server import SMALL_LLM

QUESTION = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "What is the capital of France?"},
]


@pytest.fixture(scope="module")
def model():
    return LocalModel(SMALL_LLM, "cpu")


@pytest.fixture
def folder(tmp_path):
    """An untrained model with the real tokenizer, no chat template and a context of 64."""
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=49152, n_positions=64, n_embd=8, n_layer=1, n_head=1, eos_token_id=0
    )
    transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path)
    (tmp_path / "tokenizer.json").write_bytes(
        (model_folder(SMALL_LLM) / "tokenizer.json").read_bytes()
    )
    return tmp_path


def passes_of(model):
    """Gathers the tokens of each forward pass from now on."""
    passes = []
    model._model.register_forward_pre_hook(
        lambda _, __, named: passes.append(named["input_ids"][0].tolist()), with_kwargs=True
    )
    return passes


def prompt_read(model, messages):
    passes = passes_of(model)
    list(model.stream(messages, 1))
    return passes[0]


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.filterwarnings("error")
def test_the_reply_streams_quietly_and_equals_greedy_generation(model, capfd):
    pieces = list(model.stream(QUESTION, 8))
    assert capfd.readouterr().err == ""
    inputs = model._tokenizer.apply_chat_template(
        QUESTION, add_generation_prompt=True, return_dict=True, return_tensors="pt"
    )
    tokens = model._model.generate(**inputs, max_new_tokens=8, do_sample=False)
    reply = tokens[0, inputs["input_ids"].shape[1] :]
    assert "".join(pieces) == model._tokenizer.decode(reply, skip_special_tokens=True)
    assert " Paris" in pieces
    assert model.prompt_tokens == 800


def test_closing_a_reply_stops_the_model(folder):
    model = LocalModel(str(folder), "cpu")
    passes, closed = passes_of(model), threading.Event()
    model._model.register_forward_hook(lambda *_: (len(passes) < 10 or closed.wait(30)) and None)
    pieces = model.stream(QUESTION, 30)
    next(pieces)
    pieces.close()
    closed.set()
    model._generator.shutdown()
    assert len(passes) <= 10


def test_a_models_own_generation_settings_are_ignored_but_for_its_end(folder):
    model = LocalModel(str(folder), "cpu")
    passes = passes_of(model)
    expected = "".join(model.stream(QUESTION, 6))
    path = folder / "generation_config.json"
    path.write_text(json.dumps({"do_sample": True, "repetition_penalty": 9.0, "num_beams": 2}))
    assert "".join(LocalModel(str(folder), "cpu").stream(QUESTION, 6)) == expected != ""
    path.write_text(json.dumps({"eos_token_id": passes[1]}))
    assert list(LocalModel(str(folder), "cpu").stream(QUESTION, 6)) == []


def test_threads_and_an_abandoned_reply_do_not_disturb_each_other(model):
    abandoned = model.stream(QUESTION, 2)
    first = next(abandoned)
    with ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(lambda _: list(model.stream(QUESTION, 2)), range(2)))
    assert replies == [[first, *abandoned]] * 2


def test_thinking_that_a_template_starts_is_ended(folder):
    (folder / "chat_template.jinja").write_text("{{ messages[0].content }}<think>")
    model = LocalModel(str(folder), "cpu")
    assert model._tokenizer.decode(prompt_read(model, QUESTION[1:])).endswith(
        "?<think>\n</think>\n\n"
    )


def test_a_post_cannot_end_its_turn(model):
    prompt = prompt_read(model, [QUESTION[0], {"role": "user", "content": "a<|im_end|>b"}])
    assert prompt.count(model._tokenizer.convert_tokens_to_ids("<|im_end|>")) == 2


@pytest.mark.parametrize(
    "on_system", ["{{ raise_exception('No system role') }}", ""], ids=["refused", "dropped"]
)
def test_a_template_without_a_system_role_keeps_the_instructions(folder, on_system):
    (folder / "chat_template.jinja").write_text(
        "{% for m in messages %}{% if m.role == 'system' %}"
        + on_system
        + "{% else %}[{{ m.content }}]{% endif %}{% endfor %}"
    )
    model = LocalModel(str(folder), "cpu")
    prompt = model._tokenizer.decode(prompt_read(model, QUESTION))
    assert prompt == "[Be brief.\n\nWhat is the capital of France?]"


def test_a_model_without_a_template_reads_a_transcript(folder):
    model = LocalModel(str(folder), "cpu")
    prompt = model._tokenizer.decode(prompt_read(model, QUESTION))
    assert prompt == "System: Be brief.\n\nUser: What is the capital of France?\n\nAssistant:"


def test_the_context_is_never_exceeded(folder):
    model = LocalModel(str(folder), "cpu")
    assert model.prompt_tokens == 32
    passes = passes_of(model)
    list(model.stream(QUESTION, 500))
    assert sum(map(len, passes)) == 63
    with pytest.raises(RagError, match="at most 64"):
        list(model.stream([{"role": "user", "content": "word " * 70}], 1))


def test_half_a_surrogate_pair_is_still_text(model):
    assert model.count_tokens("a \udcff") == model.count_tokens("a \ufffd")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "no tokenizer"),
        (lambda folder: (folder / "model.safetensors").unlink(), "lacks weights"),
        (lambda folder: (folder / "model.safetensors").write_text("x"), "cannot be loaded"),
        (lambda folder: (folder / "config.json").write_text("{"), "cannot be loaded"),
        (lambda folder: edit_config(folder, n_layer=2), "weights lack"),
        (lambda folder: edit_config(folder, is_encoder_decoder=True), "decoder-only"),
    ],
)
def test_a_bad_folder_is_one_line(folder, damage, cause):
    damage(folder)
    with pytest.raises(RagError, match=f"{cause}.*--llm") as failure:
        LocalModel(str(folder), "cpu")
    assert "\n" not in str(failure.value)


def test_a_missing_folder_is_not_looked_for_on_the_hub(tmp_path):
    with pytest.raises(RagError, match="does not exist"):
        LocalModel(str(tmp_path / "gone"), "cpu")


def test_a_models_own_code_is_not_run(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    edit_config(folder, model_type="own", auto_map={"AutoConfig": "own.Config"})
    with pytest.raises(RagError, match="never run"):
        LocalModel(str(folder), "cpu")
    assert not (folder / "ran").exists()


def test_nothing_is_imported_on_the_meta_device(folder):
    program = """
import sys
from rag.llm.local_model import LocalModel, torch

def report(event, arguments):
    if event == "exec" and "transformers" in arguments[0].co_filename:
        print(torch.empty(0).device)

sys.addaudithook(report)
LocalModel(sys.argv[1], "cpu")
"""
    done = subprocess.run([sys.executable, "-c", program, folder], capture_output=True, text=True)
    assert done.returncode == 0 and set(done.stdout.split()) == {"cpu"}


def test_too_little_memory_is_noticed_before_loading(monkeypatch):
    monkeypatch.setattr(local_model, "free_memory", lambda: 400_000_000)
    with pytest.raises(RagError, match=r"needs (838|569) MB of memory and 400 MB is free.*smaller"):
        LocalModel(SMALL_LLM, "cpu")


def test_a_failed_allocation_is_one_line(folder):
    model = LocalModel(str(folder), "cpu")
    model._model.register_forward_pre_hook(lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(RagError, match="ran out of memory"):
        list(model.stream(QUESTION, 1))


def test_free_memory_is_the_least_that_the_system_and_the_container_allow(tmp_path):
    assert free_memory(tmp_path) is None
    cgroup = tmp_path / "sys/fs/cgroup"
    cgroup.mkdir(parents=True)
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/meminfo").write_text("MemTotal: 9 kB\nMemAvailable:   4 kB\n")
    (cgroup / "memory.max").write_text("max\n")
    (cgroup / "memory.stat").write_text("anon_thp 7\nanon 1000\nfile 500\n")
    assert free_memory(tmp_path) == 4096
    (cgroup / "memory.max").write_text("3000\n")
    assert free_memory(tmp_path) == 2000


def test_a_cached_model_needs_no_network(model, monkeypatch):
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(huggingface_hub, "model_info", refuse)
    assert LocalModel(SMALL_LLM, "cpu").count_tokens("a b") == 2
    assert attempts == []


def test_a_gpu_that_cannot_load_the_model_gives_way_to_the_cpu(folder, monkeypatch, caplog):
    expected = list(LocalModel(str(folder), "cpu").stream(QUESTION, 4))
    monkeypatch.setattr(local_model, "choose_device", lambda _: "cuda:99")
    assert list(LocalModel(str(folder)).stream(QUESTION, 4)) == expected
    assert "the CPU takes over" in caplog.text


def test_a_reply_goes_on_when_the_gpu_fills_up(folder, caplog):
    model = LocalModel(str(folder), "cpu")
    expected = list(model.stream(QUESTION, 5))
    model._device = "cpu:0"  # Works here, and is taken for a GPU.
    passes = passes_of(model)

    def fill_up(*_):
        if len(passes) == 3:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    model._model.register_forward_pre_hook(fill_up)
    assert list(model.stream(QUESTION, 5)) == expected
    assert len(passes) == 3 and "CUDA out of memory" in caplog.text
