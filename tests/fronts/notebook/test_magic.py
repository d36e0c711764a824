import json
import os
import subprocess
import sys
from importlib.metadata import version

import click
import pytest
from jupyter_client.manager import start_new_kernel

from rag.cli.ask import ask
from rag.evidence.inspected import inspected_facts
from rag.fronts.notebook.options import SWITCHES, WITH_VALUE, split_options
from support import forum
from support.discourse import paragraph, topic
from support.indexes import index_of

FAILING = "torch.nn.Linear(64, 10)(torch.ones(8, 128))"


@pytest.fixture(scope="module")
def kernel(forum_index, tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    own = {"RAG_INDEX": str(forum_index), "IPYTHONDIR": str(folder)}
    manager, client = start_new_kernel(env=os.environ | own, cwd=folder)

    def run(cell):
        outputs = []
        client.execute_interactive(cell, output_hook=outputs.append, timeout=300)
        shown = ("error", "display_data", "stream")
        return [
            (each["msg_type"], each["content"]) for each in outputs if each["msg_type"] in shown
        ]

    assert run("import torch\n%load_ext rag") == []
    assert "No cell has failed" in run("%rag")[0][1]["text"]
    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_the_last_exception_is_explained_without_loading_faiss_beside_torch(kernel):
    assert [kind for kind, _ in kernel(FAILING)] == ["error"]
    ((_, shown),) = kernel("%rag")
    assert "<b>My classifier head will not run</b>" in shown["data"]["text/html"]
    assert "Solved this way: My classifier head" in shown["data"]["text/plain"]
    assert printed(kernel("%rag --markdown")).startswith("### Error")
    loaded = kernel("import sys; print({'faiss', 'onnxruntime'} & set(sys.modules))")
    assert loaded[0][1]["text"] == "set()\n"


def test_auto_answers_once_below_the_error_until_turned_off(kernel):
    kernel("%reload_ext rag\n%rag auto\n%rag auto")
    assert [kind for kind, _ in kernel(FAILING)] == ["error", "display_data"]
    assert kernel("pass") == []
    kernel("%rag auto off")
    assert [kind for kind, _ in kernel(FAILING)] == ["error"]


def test_text_is_neither_evaluated_nor_markup(kernel, tmp_path, forum_index):
    posts = [paragraph("Why?"), paragraph("<script>alert(1)</script>")]
    index = index_of(tmp_path, [topic(1, "Freezing <img src=x> layers", posts, accepted=2)])
    kernel(f"%env RAG_INDEX={index}")
    ((_, shown),) = kernel("%rag Freezing <img src=x> layers {print(1)}")
    kernel(f"%env RAG_INDEX={forum_index}")
    assert "&lt;script&gt;" in shown["data"]["text/html"]
    assert "<img" not in shown["data"]["text/html"]


def test_a_failure_of_rag_is_one_line_and_the_users_error_stays_the_last(kernel, forum_index):
    kernel(f"%env RAG_INDEX=absent\n{FAILING}")
    ((kind, shown),) = kernel("%rag")
    kernel(f"%env RAG_INDEX={forum_index}")
    assert (kind, shown["text"].count("\n")) == ("stream", 1)
    assert "mat1" in kernel("import sys; print(sys.last_value)")[0][1]["text"]


def test_a_terminal_gets_plain_text(forum_index, tmp_path):
    own = {"RAG_INDEX": str(forum_index), "IPYTHONDIR": str(tmp_path)}
    command = [sys.executable, "-m", "IPython", "--ext", "rag", "-c", f"%rag --all {forum.NO_GRAD}"]
    shown = subprocess.run(command, env=os.environ | own, capture_output=True, text=True).stdout
    assert "loss = torch.stack(losses).mean()" in shown
    assert "<div" not in shown


def printed(outputs):
    return "".join(content["text"] for kind, content in outputs if kind == "stream")


def test_live_frames_lead_to_the_cell_that_built_the_layer(kernel):
    kernel("head = torch.nn.Linear(3, 10)")
    kernel("pass\nhead = torch.nn.Linear(64, 10)")
    kernel("head(torch.ones(8, 128))")
    look = """
import json, sys, traceback
from rag.fronts.notebook.live_frames import inspect_live
text = "".join(traceback.format_exception(sys.last_value))
print(json.dumps(inspect_live(sys.last_value, text, get_ipython())))
"""
    facts = inspected_facts(json.loads(printed(kernel(look))))
    assert facts["layer"]["input"]["shape"] == [8, 128]
    built = facts["layer"]["built"]
    assert (built["line"], built["code"]) == (2, "head = torch.nn.Linear(64, 10)")
    assert not facts["variables"].keys() & {"In", "Out", "_", "exit"}


def test_the_line_to_change_is_found_in_its_cell(kernel):
    kernel("def run(x):\n  h = torch.flatten(x)\n  return torch.nn.Linear(100, 10)(h)")
    kernel("run(torch.ones(8, 4, 5, 5))")
    place = json.loads(printed(kernel("%rag --json")))["causes"][0]["location"]
    assert (place["file"][:3], place["line"], place["code"]) == ("In[", 2, "h = torch.flatten(x)")


def test_the_change_is_of_the_earlier_cell_that_built_the_layer(kernel):
    kernel(
        "import torch\nfrom torch import nn\npair = nn.Sequential(nn.Linear(8, 4), nn.Linear(8, 3))"
    )
    kernel("pair(torch.ones(2, 8))")
    diff = json.loads(printed(kernel("%rag --json")))["causes"][0]["change"]["diff"]
    assert diff.startswith("--- a/In[")
    assert "+pair = nn.Sequential(nn.Linear(8, 4), nn.Linear(4, 3))" in diff


def test_options_apply_to_the_last_exception_which_has_the_kernels_versions(kernel):
    kernel(FAILING)
    answer = json.loads(printed(kernel("%rag -k 1 --json")))
    assert (answer["error"]["type"], len(answer["results"])) == ("RuntimeError", 1)
    assert answer["environment"]["packages"]["torch"] == version("torch")
    assert "Extractive summary" in printed(kernel("%rag --llm none"))
    assert printed(kernel("%rag -k 0")).count("\n") == 1


@pytest.mark.parametrize(("text", "confidence"), forum.CONFIDENCES)
def test_the_confidence_is_the_first_causes(kernel, text, confidence):
    assert json.loads(printed(kernel(f"%rag --json {text}")))["confidence"] == confidence


def test_auto_is_quiet_without_a_cause(kernel):
    kernel("%rag auto -k 1")
    outputs = kernel("misspelt_name")
    kernel("%rag auto off")
    assert [kind for kind, _ in outputs] == ["error"]


@pytest.mark.parametrize(
    ("line", "options", "text"),
    [
        ("-k1 --all it's \\ odd", ["-k", "1", "--all"], "it's \\ odd"),
        ('--index="a b" --llm-url u', ["--index", "a b", "--llm-url", "u"], ""),
        ("-- Process 0 terminated", [], "-- Process 0 terminated"),
        ("--allow-root fails -k 1", [], "--allow-root fails -k 1"),
    ],
)
def test_options_end_where_the_text_starts(line, options, text):
    assert split_options(line) == (options, text)


def test_the_magic_knows_every_option_of_ask():
    shown = [each for each in ask.params if isinstance(each, click.Option) and not each.hidden]
    assert {
        name for each in shown if each.is_flag for name in (each.opts[0], *each.secondary_opts)
    } == set(SWITCHES)
    assert {each.opts[0] for each in shown if not each.is_flag} == set(WITH_VALUE)


@pytest.mark.parametrize("later", ["rows = torch.ones(8, 77)", "layer.double()"])
def test_variables_that_a_later_cell_changed_are_no_evidence(kernel, later):
    kernel("layer, rows = torch.nn.Linear(3, 10), torch.ones(8, 5)")
    kernel("layer(rows)")
    kernel("print(rows.shape)")
    assert "A later cell" not in printed(kernel("%rag"))
    kernel(later)
    outputs = kernel("%rag")
    assert "A later cell changed" in printed(outputs)
    assert "77" not in outputs[-1][1]["data"]["text/plain"]


def explained(kernel, cell):
    kernel(cell)
    return " ".join(kernel("%rag")[-1][1]["data"]["text/plain"].split())


def test_a_name_leads_to_the_cell_that_failed_before_it_set_it(kernel):
    kernel("1 / 0\nlate_name = 1")
    said = explained(kernel, "late_name + 1")
    assert "late_name" in said and "failed before" in said and "ZeroDivisionError" in said


def test_a_name_leads_to_the_saved_cell_that_has_not_run(kernel, tmp_path):
    sources = ["def f():\n  skipped = 1", "%time pass\nskipped = 2"]
    cells = [{"cell_type": "code", "source": [each]} for each in sources]
    (tmp_path / "a.ipynb").write_text(json.dumps({"cells": cells}))
    kernel(f"__vsc_ipynb_file__ = {str(tmp_path / 'a.ipynb')!r}")
    assert "Run code cell 2" in explained(kernel, "skipped + 1")


def test_an_object_is_outdated_only_if_its_class_has_changed(kernel):
    cell = (
        "class Net(torch.nn.Module):\n  def __init__(self):\n    super().__init__()\n"
        "    self.fc = torch.nn.Linear({}, 2)\n  def forward(self, x):\n    return self.fc(x)"
    )
    kernel(cell.format(4) + "\nold_net = Net()")
    kernel("\n" + cell.format(4))
    assert "earlier version" not in explained(kernel, "old_net(torch.ones(3, 5))")
    kernel(cell.format(5))
    said = explained(kernel, "old_net(torch.ones(3, 5))")
    assert "earlier version" in said and "Net.__init__" in said


def test_the_watch_speaks_while_a_cell_trains_and_not_once_it_is_mended(kernel):
    def train(clearing):
        return kernel(
            "for _ in range(12):\n"
            f"    {clearing}\n"
            "    watched(torch.ones(4)).sum().backward()\n"
            "    stepping.step()\n"
            "print('done')"
        )

    assert "is on" in kernel("%rag watch")[0][1]["text"]
    kernel("watched = torch.nn.Linear(4, 1)\nstepping = torch.optim.SGD(watched.parameters())")
    assert [kind for kind, _ in train("stepping.zero_grad()")] == ["stream"]
    (_, shown), (_, done) = train("pass")
    text = shown["data"]["text/plain"]
    assert "never cleared" in text and "+    stepping.zero_grad()" in text
    assert "In[" in text and ".py" not in text
    assert done["text"] == "done\n"
    assert [kind for kind, _ in train("stepping.zero_grad()")] == ["stream"]
    kernel("%rag watch off")
    assert [kind for kind, _ in train("pass")] == ["stream"]
    assert kernel("assert not torch.is_anomaly_enabled()") == []
